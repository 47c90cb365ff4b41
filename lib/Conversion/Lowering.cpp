#include "Lowering.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "tenon/Support/Diagnostics.h"

using namespace mlir;
using enum arith::CmpIPredicate;

namespace tenon {

RankedTensorType getLoweredType(RankedTensorType type) {
  Shape shape(type.getShape());
  if (isa<ComplexType>(type.getElementType()))
    shape.push_back(2);
  return RankedTensorType::get(shape, getStorageType(type.getElementType()));
}

void Lowering::enter(Operation *op, ConversionPatternRewriter &newRewriter) {
  current = op;
  lastOld = op->getPrevNode();
  rewriter = &newRewriter;
  setListener(rewriter->getListener());
  setInsertionPoint(op);
  setLoc(getOriginLoc(op));
  auto function = op->getParentOfType<FunctionOpInterface>();
  exactSizes = function && function->hasAttr(kExactSizesAttr);
}

LogicalResult Lowering::replace(ArrayRef<Planes> results) {
  SmallVector<Value> values;
  for (auto [original, result] : llvm::zip(current->getResults(), results)) {
    if (result.parts.empty()) {
      values.push_back({});
      continue;
    }
    RankedTensorType type = getTensorType(original);
    Planes planes = result;
    for (auto [size, declared] : llvm::zip(planes.sizes, type.getShape())) {
      if (ShapedType::isDynamic(declared))
        continue;
      requireEqual(size, declared, "gives another shape than it declares");
      size = declared;
    }
    // What has the sizes of an operand has no more elements than it.
    if (llvm::none_of(current->getOperands(), [&](Value operand) {
          return isTensor(operand.getType()) &&
                 llvm::equal(get(operand).sizes, planes.sizes,
                             std::mem_fn(&Index::is));
        }))
      requireCountable(planes.sizes);
    for (Index &size : planes.sizes)
      size = size.getConstant() ? max(size, 0) : size;
    Shape shape = decomposeMixedValues(foldAll(*this, planes.sizes)).first;
    auto castTo = [&](RankedTensorType target, Value value) -> Value {
      if (value.getType() == target)
        return value;
      // Sizes that are certain to differ have raised by now.
      if (failed(verifyCompatibleShape(value.getType(), target)))
        value = tensor::CastOp::create(
            *this, target.clone(Shape(target.getRank(), ShapedType::kDynamic)),
            value);
      return tensor::CastOp::create(*this, target, value);
    };
    for (Value &part : planes.parts)
      part = castTo(getTensorType(part).clone(shape), part);
    values.push_back(castTo(getLoweredType(type), join(planes)));
    lowered[original] = std::move(planes);
  }
  inheritDevice(current, lastOld);
  rewriter->replaceOp(current, values);
  return success();
}

LogicalResult Lowering::replace(Value scalar) {
  rewriter->replaceOp(current, scalar);
  return success();
}

LogicalResult Lowering::refuse(const Twine &what) {
  refused = true;
  emitRefusal(current->getLoc())
      << "'" << current->getName() << "' op has no lowering " << what;
  // The pass fails at its end, with this message alone.
  SmallVector<Planes> results;
  for (Value result : current->getResults()) {
    Indices sizes;
    for (int64_t size : getShapeOf(result.getType()))
      sizes.push_back(std::max<int64_t>(size, 0));
    Type dtype = getDtype(result);
    Value part = empty(sizes, getStorageType(dtype));
    results.push_back(
        {Parts(isa<ComplexType>(dtype) ? 2 : 1, part), sizes, dtype});
  }
  return replace(results);
}

Planes Lowering::split(Value tensor, Type dtype) {
  Indices sizes;
  for (auto [dim, size] : llvm::enumerate(getShapeOf(tensor.getType())))
    sizes.push_back(
        ShapedType::isStatic(size)
            ? Index(size)
            : Index(*this, tensor::DimOp::create(*this, tensor, int64_t(dim))
                               .getResult()));
  return split(tensor, dtype,
               ArrayRef(sizes).drop_back(isa<ComplexType>(dtype)));
}

Planes Lowering::split(Value tensor, Type dtype, ArrayRef<Index> sizes) {
  if (!isa<ComplexType>(dtype))
    return {{tensor}, Indices(sizes), dtype};
  Inputs inputs(2, {tensor, getLoops(0, sizes.size())});
  for (auto [part, input] : llvm::enumerate(inputs))
    input.indices.push_back(getAffineConstantExpr(int64_t(part)));
  Planes planes =
      map(sizes, dtype, inputs, [](ValueRange parts) { return Parts(parts); });
  interleaved[{planes.parts[0], planes.parts[1]}] = tensor;
  return planes;
}

Value Lowering::join(const Planes &tensor) {
  if (tensor.parts.size() == 1)
    return tensor.parts.front();
  if (Value source = interleaved.lookup({tensor.parts[0], tensor.parts[1]}))
    return source;
  Indices sizes = tensor.sizes;
  sizes.push_back(2);
  return map(sizes, getRealDtype(tensor.dtype), read(tensor, tensor.sizes),
             [&](ValueRange parts) -> Parts {
               Value isReal =
                   compare(*this, eq, getLoopIndex(tensor.getRank()), 0);
               return {
                   arith::SelectOp::create(*this, isReal, parts[0], parts[1])};
             })
      .parts.front();
}

Planes Lowering::get(Value tensor) {
  auto found = lowered.find(tensor);
  if (found != lowered.end())
    return found->second;
  Value converted = rewriter->getRemappedValue(tensor);
  InsertionGuard guard(*this);
  setInsertionPointAfterValue(converted);
  Planes planes = split(converted, getDtype(tensor));
  return lowered[tensor] = planes;
}

Parts Lowering::getNumber(Value number) {
  number = rewriter->getRemappedValue(number);
  if (!isa<ComplexType>(number.getType()))
    return {number};
  return {createOrFold<complex::ReOp>(number),
          createOrFold<complex::ImOp>(number)};
}

Indices Lowering::getList(ArrayRef<int64_t> known, ValueRange dynamic) {
  SmallVector<Value> values;
  for (Value value : dynamic)
    values.push_back(rewriter->getRemappedValue(value));
  return toIndices(*this, getMixedValues(known, values, *this));
}

void Lowering::requireOfSizes(Value condition, const Twine &cause,
                              StringRef format, ArrayRef<Index> sizes,
                              bool equates) {
  if (matchPattern(condition, m_One()))
    return;
  if (!matchPattern(condition, m_Zero()))
    return require(condition, cause,
                   {TenonSizeError, format, getAll(*this, sizes), equates});
  // What follows would have types that contradict each other.
  if (!std::exchange(refused, true))
    mlir::emitError(current->getLoc())
        << "'" << current->getName() << "' op " << cause;
}

void Lowering::requireEqual(Index lhs, Index rhs, const Twine &cause) {
  if (lhs.is(rhs) ||
      !checkedEqual
           .insert({getInsertionBlock(), lhs.fold(*this).getOpaqueValue(),
                    rhs.fold(*this).getOpaqueValue()})
           .second)
    return;
  requireOfSizes(compare(*this, eq, lhs, rhs), cause, "{} and {}", {lhs, rhs},
                 /*equates=*/true);
}

void Lowering::requireAtMost(Index lhs, Index rhs, const Twine &cause) {
  requireOfSizes(compare(*this, sle, lhs, rhs), cause, "{} is above {}",
                 {lhs, rhs});
}

void Lowering::requireValid(ArrayRef<Index> sizes) {
  for (Index size : sizes) {
    auto value = dyn_cast<Value>(size.fold(*this));
    if (value ? !value.getDefiningOp<tensor::DimOp>() : size.getConstant() < 0)
      requireOfSizes(compare(*this, sle, 0, size), "has a negative size", "{}",
                     size);
  }
}

void Lowering::requireCountable(ArrayRef<Index> sizes) {
  // In f64, which cannot wrap around.
  double known = 1;
  SmallVector<void *> key{getInsertionBlock()};
  for (Index size : sizes) {
    if (std::optional<int64_t> constant = size.getConstant())
      known *= double(std::max<int64_t>(*constant, 1));
    else
      key.push_back(size.fold(*this).getOpaqueValue());
  }
  llvm::sort(llvm::drop_begin(key));
  double &checked = countedUpTo[key];
  if (known <= checked || (key.size() == 1 && known <= double(kMaxElements)))
    return;
  checked = known;
  Term elements = makeConstant(*this, getF64Type(), known);
  for (Index size : sizes)
    if (!size.getConstant())
      elements = elements * Term(*this, max(size, 1).get(*this))
                                .convert<arith::IndexCastOp>(getI64Type())
                                .convert<arith::SIToFPOp>(getF64Type());
  requireOfSizes(elements <= double(kMaxElements),
                 "has more than 2^48 elements");
}

Indices Lowering::broadcast(ArrayRef<Index> lhs, ArrayRef<Index> rhs) {
  Indices sizes(lhs);
  if (rhs.size() > lhs.size())
    sizes.insert(sizes.begin(), rhs.size() - lhs.size(), 1);
  for (auto [size, other] :
       llvm::zip(llvm::reverse(sizes), llvm::reverse(rhs))) {
    if (other.is(1) || other.is(size))
      continue;
    if (size.is(1) || (other.getConstant() && !size.getConstant()))
      size = other;
    else if (!size.getConstant() && !exactSizes)
      size = select(*this, compare(*this, eq, size, 1), other, size);
  }
  return sizes;
}

Inputs Lowering::read(const Planes &tensor, ArrayRef<Index> sizes,
                      ArrayRef<AffineExpr> indices) {
  constexpr StringLiteral mismatch = "has sizes that do not broadcast";
  sizes = sizes.take_back(tensor.getRank());
  SmallVector<AffineExpr> own(indices.take_back(tensor.getRank()));
  // A dynamic size that may be 1 advances by a step of 0 or 1.
  Indices expanded = tensor.sizes, steps(tensor.getRank(), 1);
  bool general = false;
  for (auto [size, target, index, step] :
       llvm::zip(expanded, sizes, own, steps)) {
    if (size.is(target))
      continue;
    if (size.is(1)) {
      index = getAffineConstantExpr(0);
    } else if (size.getConstant() || exactSizes) {
      requireEqual(size, target, mismatch);
    } else {
      Value single = compare(*this, eq, size, 1);
      require(
          createOrFold<arith::OrIOp>(single, compare(*this, eq, size, target)),
          mismatch,
          {TenonSizeError, "{} and {}", getAll(*this, {size, target})});
      step = select(*this, single, 0, 1);
      size = target;
      general = true;
    }
  }
  Planes source = tensor;
  if (general)
    source = map(expanded, tensor.dtype, {}, [&](ValueRange) {
      Indices position = getLoopIndices(tensor.getRank());
      for (auto [index, step] : llvm::zip(position, steps))
        index = index * step;
      return extract(tensor, position);
    });
  return llvm::map_to_vector<4>(source.parts,
                                [&](Value part) { return Input{part, own}; });
}

Inputs Lowering::read(const Planes &tensor, ArrayRef<Index> sizes) {
  return read(tensor, sizes, getLoops(0, sizes.size()));
}

} // namespace tenon
