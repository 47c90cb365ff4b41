#include "tenon/Dialect/Structured/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

using namespace mlir;

#include "tenon/Dialect/Structured/Dialect.cpp.inc"

#define GET_OP_CLASSES
#include "tenon/Dialect/Structured/Ops.cpp.inc"

namespace tenon::structured {

void StructuredDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "tenon/Dialect/Structured/Ops.cpp.inc"
      >();
}

Value applyCombiner(OpBuilder &b, Region &combiner, Value lhs, Value rhs) {
  IRMapping values;
  values.map(combiner.getArgument(0), lhs);
  values.map(combiner.getArgument(1), rhs);
  for (Operation &op : combiner.front().without_terminator())
    b.clone(op, values);
  return values.lookupOrDefault(combiner.front().back().getOperand(0));
}

SmallVector<Value> locateUpdate(ImplicitLocOpBuilder &b, ScatterOp op,
                                ValueRange point) {
  SmallVector<Value> symbols;
  auto apply = [&](AffineMap map) {
    return llvm::map_to_vector(map.getResults(), [&](AffineExpr expr) {
      auto dim = dyn_cast<AffineDimExpr>(expr);
      return dim ? point[dim.getPosition()]
                 : symbols[cast<AffineSymbolExpr>(expr).getPosition()];
    });
  };
  for (Value index : op.getIndices())
    symbols.push_back(arith::IndexCastOp::create(
        b, b.getIndexType(),
        tensor::ExtractOp::create(b, index, apply(op.getIndexMap()))));
  return apply(op.getDestMap());
}

static ArrayRef<int64_t> getShape(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getShape();
}

template <typename Op>
static LogicalResult verifySizes(Op op, size_t count) {
  return verifyListOfOperandsOrIntegers(op, "size", count, op.getStaticSizes(),
                                        op.getDynamicSizes());
}

static LogicalResult verifyFits(Operation *op, Value tensor,
                                ArrayRef<int64_t> shape) {
  if (succeeded(verifyCompatibleShape(getShape(tensor), shape)))
    return success();
  return op->emitOpError() << "has a " << tensor.getType()
                           << ", which does not fit its sizes";
}

/// For an op that works along one dimension, and keeps the shape.
template <typename Op>
static LogicalResult verifyAlongDim(Op op) {
  ArrayRef<int64_t> shape = getShape(op.getInput());
  if (failed(verifySizes(op, shape.size())))
    return failure();
  if (failed(verifyCompatibleShape(shape, op.getStaticSizes())) ||
      shape != getShape(op.getResult()))
    return op.emitOpError("needs an input, sizes and a result of one shape");
  if (op.getDim() >= shape.size())
    return op.emitOpError("names a dimension that its input lacks");
  return success();
}

static LogicalResult verifyCombiner(Operation *op, Type type) {
  Block &body = op->getRegion(0).front();
  auto yield = body.empty() ? nullptr : dyn_cast<YieldOp>(body.back());
  if (!llvm::equal(body.getArgumentTypes(), std::array{type, type}) || !yield ||
      !llvm::equal(yield->getOperandTypes(), ArrayRef(type)))
    return op->emitOpError()
           << "needs a region that takes two " << type << " and yields one";
  if (!llvm::all_of(llvm::make_pointer_range(body), isMemoryEffectFree))
    return op->emitOpError("needs a region without side effects");
  return success();
}

/// Whether `wide` holds each value of `narrow`.
static bool extends(Type wide, Type narrow) {
  return wide == narrow ||
         (isa<FloatType>(wide) && isa<FloatType>(narrow) &&
          wide.getIntOrFloatBitWidth() > narrow.getIntOrFloatBitWidth());
}

LogicalResult ScanOp::verify() {
  Type accumulator = getIdentity().getType();
  if (!isa<FloatAttr, IntegerAttr>(getIdentity()) ||
      !extends(accumulator, getType().getElementType()))
    return emitOpError(
        "needs an identity of the elements' type, or of a wider float type");
  return failure(failed(verifyAlongDim(*this)) ||
                 failed(verifyCombiner(*this, accumulator)));
}

LogicalResult ArgsortOp::verify() { return verifyAlongDim(*this); }

LogicalResult ScatterOp::verify() {
  size_t loops = getShape(getUpdates()).size();
  if (failed(verifySizes(*this, loops)))
    return failure();
  Type element = getType().getElementType();
  if (getElementTypeOrSelf(getUpdates()) != element)
    return emitOpError("needs updates of the element type of its result");
  AffineMap indexMap = getIndexMap(), destMap = getDestMap();
  if (indexMap.getNumDims() != loops || !indexMap.isProjectedPermutation() ||
      llvm::any_of(getIndices(), [&](Value index) {
        return getShape(index).size() != indexMap.getNumResults();
      }))
    return emitOpError(
        "needs an index_map that picks a loop for each dimension of an index");
  if (destMap.getNumDims() != loops ||
      destMap.getNumSymbols() != getIndices().size() ||
      destMap.getNumResults() != getType().getRank() ||
      !llvm::all_of(destMap.getResults(),
                    llvm::IsaPred<AffineDimExpr, AffineSymbolExpr>))
    return emitOpError("needs a dest_map that picks a loop or an index for "
                       "each dimension of its result");
  return verifyCombiner(*this, element);
}

/// The positions in `sizes` of the dimensions of the query, the key, the value,
/// the mask and the result.
static std::array<SmallVector<unsigned>, 5> getOperandLoops(AttentionOp op) {
  unsigned batch = op.getStaticSizes().size() - 4;
  unsigned queries = batch, keys = batch + 1, features = batch + 2,
           values = batch + 3;
  auto matrix = [&](unsigned rows, unsigned columns) {
    auto loops = llvm::to_vector(llvm::seq(batch));
    loops.append({rows, columns});
    return loops;
  };
  return {matrix(queries, features), matrix(keys, features),
          matrix(keys, values), matrix(queries, keys), matrix(queries, values)};
}

LogicalResult AttentionOp::verify() {
  if (getType().getRank() < 2)
    return emitOpError("needs a result of rank 2 or more");
  if (failed(verifySizes(*this, getType().getRank() + 2)))
    return failure();
  Type computed = getType().getElementType();
  if (!extends(computed, getElementTypeOrSelf(getQuery())) ||
      getScale().getType() != computed ||
      (getMask() && getElementTypeOrSelf(getMask()) != computed))
    return emitOpError("needs a scale, a mask and a result of one type, at "
                       "least as wide as the query's");
  std::array<Value, 5> tensors{getQuery(), getKey(), getValue(), getMask(),
                               getResult()};
  // How many of the last dimensions of each cannot broadcast.
  std::array<size_t, 5> exactCounts{2, 2, 2, 0, size_t(getType().getRank())};
  for (auto [tensor, loops, exact] :
       llvm::zip(tensors, getOperandLoops(*this), exactCounts)) {
    if (!tensor)
      continue;
    ArrayRef<int64_t> shape = getShape(tensor);
    bool fits = shape.size() >= exact && shape.size() <= loops.size();
    for (size_t back = 1; fits && back <= shape.size(); ++back) {
      int64_t size = shape[shape.size() - back];
      fits = (size == 1 && back > exact) ||
             succeeded(verifyCompatibleShape(
                 size, getStaticSizes()[loops[loops.size() - back]]));
    }
    if (!fits)
      return emitOpError() << "has a " << tensor.getType()
                           << ", which does not fit its sizes";
  }
  return success();
}

LogicalResult AttentionGradOp::verify() {
  if (failed(verifySizes(*this, 7)))
    return failure();
  std::array<int64_t, 7> sizes{};
  llvm::copy(getStaticSizes(), sizes.begin());
  auto [b, h, g, l, s, e, v] = sizes;
  std::array<std::pair<Value, SmallVector<int64_t>>, 5> shapes{
      {{getGrad(), {b, h, g, l, v}},
       {getQuery(), {b, h, g, l, e}},
       {getKey(), {b, h, s, e}},
       {getValue(), {b, h, s, v}},
       {getMask(), {b, h, g, l, s}}}};
  Type computed = getScale().getType(),
       given = getElementTypeOrSelf(getQuery());
  if (!computed.isF32() || !(given.isF16() || given.isBF16()))
    given = computed;
  for (const auto &[tensor, shape] : shapes)
    if (tensor && (failed(verifyCompatibleShape(getShape(tensor), shape)) ||
                   getElementTypeOrSelf(tensor) !=
                       (tensor == getMask() ? computed : given)))
      return emitOpError() << "has a " << tensor.getType()
                           << ", which does not fit its sizes and its scale";
  return success();
}

LogicalResult QuantizedMatmulOp::verify() {
  if (failed(verifySizes(*this, 4)))
    return failure();
  std::array<int64_t, 4> sizes{};
  llvm::copy(getStaticSizes(), sizes.begin());
  auto [m, n, g, j] = sizes;
  if (std::min({n, g, j}) <= 0)
    return emitOpError("needs N, G and J to be static and positive");
  std::array<std::pair<Value, SmallVector<int64_t>>, 6> shapes{
      {{getInput(), {m, g * j}},
       {getWeight(), {n, g, j}},
       {getScale(), {n, g}},
       {getZeroPoint(), {n, g}},
       {getInputZeroPoint(), {m}},
       {getResult(), {m, n}}}};
  for (const auto &[tensor, shape] : shapes)
    if (tensor && failed(verifyFits(*this, tensor, shape)))
      return failure();
  Type input = getElementTypeOrSelf(getInput()),
       scale = getElementTypeOrSelf(getScale());
  Type zero = getElementTypeOrSelf(getZeroPoint() ? getZeroPoint()
                                                  : Value(getWeight()));
  if (input.isInteger(8)
          ? scale.isF32() && zero.isInteger(8)
          : input == scale && scale.getIntOrFloatBitWidth() <= 32 &&
                (zero.isInteger(8) || zero == scale) && !getInputZeroPoint())
    return success();
  return emitOpError("has element types that tenon.quantized_matmul refuses");
}

LogicalResult FftOp::verify() {
  if (failed(verifySizes(*this, 2)))
    return failure();
  int64_t rows = getStaticSizes()[0], length = getStaticSizes()[1],
          rest = length;
  for (int64_t factor = 2; rest > 0 && factor <= kMaxRadix; ++factor)
    while (rest % factor == 0)
      rest /= factor;
  if (rest != 1)
    return emitOpError() << "needs a static N with no prime factor above "
                         << kMaxRadix;
  auto fits = [&](Value tensor, bool isSpectrum) {
    ArrayRef<int64_t> shape = getShape(tensor);
    return shape.size() == 3 &&
           succeeded(verifyCompatibleShape(shape[0], rows)) &&
           shape[1] == length + (getReal() && isSpectrum) && shape[2] == 2;
  };
  if (!fits(getInput(), getInverse()) || !fits(getResult(), !getInverse()) ||
      getShape(getRoots()) !=
          ArrayRef<int64_t>{2, getReal() ? 2 * length : length})
    return emitOpError("has a tensor that does not fit its sizes");
  return success();
}

LogicalResult MersenneTwisterOp::verify() {
  if (failed(verifySizes(*this, 1)))
    return failure();
  if (getShape(getState())[0] != 625)
    return emitOpError("needs a state of 625 elements");
  if (failed(verifyCompatibleShape(getShape(getResult()), getStaticSizes())) ||
      !getElementTypeOrSelf(getResult()).isInteger(getBelow() ? 8 : 32))
    return emitOpError("needs a result of its size, which is of i8 with "
                       "'below', and else of i32");
  return success();
}

LogicalResult FactorizeOp::verify() {
  if (!llvm::is_contained({"cholesky", "lu", "qr"}, getKind()))
    return emitOpError("needs the kind 'cholesky', 'lu' or 'qr'");
  ArrayRef<int64_t> sizes = getStaticSizes();
  // A dynamic size is the least integer.
  return failure(failed(verifySizes(*this, 3)) ||
                 failed(verifyFits(*this, getInput(), sizes)) ||
                 failed(verifyFits(*this, getCoefficients(),
                                   {sizes[0], std::min(sizes[1], sizes[2])})));
}

LogicalResult TriangularSolveOp::verify() {
  ArrayRef<int64_t> sizes = getStaticSizes();
  return failure(
      failed(verifySizes(*this, 3)) ||
      failed(verifyFits(*this, getRhs(), sizes)) ||
      failed(verifyFits(*this, getMatrix(), {sizes[0], sizes[1], sizes[1]})));
}

} // namespace tenon::structured
