#include "Dequantization.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "tenon/Dialect/Constants.h"
#include "tenon/Dialect/Dialect.h"
#include "tenon/Support/Index.h"

using namespace mlir;

namespace tenon {

OpFoldResult multiplySizes(TensorBuilder &b, ArrayRef<OpFoldResult> sizes) {
  return product(toIndices(b, sizes)).fold(b);
}

static ArrayRef<int64_t> getShape(Value value) {
  return getShapeOf(value.getType());
}

/// The bytes of a constant tensor, or nothing.
static ArrayRef<char> getConstantBytes(Value tensor) {
  Attribute constant;
  matchPattern(tensor, m_Constant(&constant));
  constant = stripDevice(constant);
  if (auto resource = dyn_cast_if_present<DenseResourceElementsAttr>(constant))
    return resource.getData();
  auto dense = dyn_cast_if_present<DenseElementsAttr>(constant);
  return dense ? dense.getRawData() : ArrayRef<char>();
}

/// Whether each element of `tensor` is known to be from `least` to `greatest`.
/// Unless both are 0, the elements must be bytes.
static bool isWithin(Value tensor, int64_t least, int64_t greatest) {
  while (
      isa_and_present<ExpandOp, PermuteOp, ReshapeOp>(tensor.getDefiningOp()) ||
      (least == greatest && tensor.getDefiningOp<CastOp>()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  if (ArrayRef<char> bytes = getConstantBytes(tensor); !bytes.empty())
    return llvm::all_of(bytes, [&](char byte) {
      return uint8_t(byte - least) <= greatest - least;
    });
  auto argument = dyn_cast<BlockArgument>(tensor);
  auto function =
      dyn_cast<func::FuncOp>(tensor.getParentBlock()->getParentOp());
  if (!argument || !function || !argument.getOwner()->isEntryBlock())
    return false;
  auto range = function.getArgAttrOfType<DenseI64ArrayAttr>(
      argument.getArgNumber(), kValueRangeAttr);
  return range && range[0] >= least && range[1] <= greatest;
}

/// The source of `value`, if that is a cast that changes no element.
static Value stripExactCast(Value value) {
  auto cast = value.getDefiningOp<CastOp>();
  return cast && isTensor(cast.getInput().getType()) &&
                 isLossless(getDtype(cast.getInput()), getDtype(value)) &&
                 getShape(cast.getInput()) == getShape(value)
             ? cast.getInput()
             : value;
}

/// `levels - zero`, where the difference is that of `dtype` or, for f32, that
/// of a type that is at least as wide.
static std::optional<Dequantization> matchCentered(Value value, Type dtype) {
  Type own = getDtype(value);
  bool subtractsAlike = own == dtype || (dtype.isF32() && own.isIntOrFloat() &&
                                         own.getIntOrFloatBitWidth() >= 32);
  Dequantization found{value};
  if (auto sub = value.getDefiningOp<SubOp>(); sub && !sub.getAlpha())
    found = {sub.getLhs(), stripExactCast(sub.getRhs())};
  found.levels = stripExactCast(found.levels);
  if (!isTensor(found.levels.getType()) ||
      !getDtype(found.levels).isInteger(8) || (found.zero && !subtractsAlike))
    return std::nullopt;
  return found;
}

std::optional<Dequantization> Dequantization::match(Value value) {
  Type dtype = getDtype(value);
  // A scale of f64 is as good as the nearest f32, once the product is rounded.
  if (auto cast = value.getDefiningOp<CastOp>();
      cast && dtype.isF32() && getDtype(cast.getInput()).isF64() &&
      getShape(cast.getInput()) == getShape(value))
    value = cast.getInput();
  std::optional<Dequantization> found;
  auto mul = value.getDefiningOp<MulOp>();
  for (unsigned side = 0; mul && side < 2 && !found; ++side) {
    found = matchCentered(mul->getOperand(side), dtype);
    if (found)
      found->scale = mul->getOperand(1 - side);
  }
  if (!mul)
    found = matchCentered(value, dtype);
  if (!found || !getComputeDtype(dtype).isF32() || !isa<FloatType>(dtype) ||
      getShape(found->levels) != getShape(value))
    return std::nullopt;
  // A dynamic size of the levels might otherwise be the one that broadcasts.
  auto function = value.getParentRegion()->getParentOfType<func::FuncOp>();
  if (!getTensorType(value).hasStaticShape() &&
      !function->hasAttr(kExactSizesAttr))
    return std::nullopt;
  // A 16-bit op keeps a number in f32.
  for (Value parameter : {found->zero, found->scale})
    if (parameter && !dtype.isF32() && !isLossless(getDtype(parameter), dtype))
      return std::nullopt;
  if (found->zero && isWithin(found->zero, 0, 0))
    found->zero = {};
  return found;
}

bool Dequantization::isUniformAlong(unsigned dim) const {
  size_t fromEnd = getShape(levels).size() - dim;
  return llvm::all_of(std::array{zero, scale}, [&](Value parameter) {
    return !parameter || getShape(parameter).size() < fromEnd ||
           getShape(parameter).end()[-int64_t(fromEnd)] == 1;
  });
}

bool Dequantization::hasNarrowZero() const {
  Type dtype = getDtype(levels);
  if (!zero)
    return true;
  // No cast changes a value of `dtype`, if each type on the way holds them all.
  for (Value source = zero; isLossless(dtype, getDtype(source));
       source = source.getDefiningOp()->getOperand(0)) {
    if (getDtype(source) == dtype)
      return true;
    if (!isa_and_present<CastOp, ReshapeOp>(source.getDefiningOp()))
      break;
  }
  auto known = dyn_cast_if_present<IntegerAttr>(getSplatValue(zero));
  return known && known.getType().isInteger(64) &&
         hasValue(convertValue(known, dtype), double(known.getInt()));
}

bool Dequantization::hasNibbles() const {
  return getDtype(levels).isUnsignedInteger() ? isWithin(levels, 0, 15)
                                              : isWithin(levels, -8, 7);
}

std::optional<QuantizedMatrix> QuantizedMatrix::match(Value operand,
                                                      bool isKLast) {
  if (auto permute = operand.getDefiningOp<PermuteOp>();
      permute && permute.getDims() == ArrayRef<int64_t>{1, 0}) {
    operand = permute.getInput();
    isKLast = !isKLast;
  }
  int64_t columns = getShape(operand).back();
  while (auto reshape = operand.getDefiningOp<ReshapeOp>())
    operand = reshape.getInput();
  std::optional<Dequantization> found = Dequantization::match(operand);
  if (!found || columns <= 0)
    return std::nullopt;

  ArrayRef<int64_t> shape = getShape(operand);
  unsigned split = shape.size();
  int64_t count = 1;
  while (split > 0 && count < columns && shape[split - 1] > 0)
    count *= shape[--split];
  QuantizedMatrix matrix;
  static_cast<Dequantization &>(matrix) = *found;
  matrix.isKLast = isKLast;
  matrix.beginK = isKLast ? split : 0;
  matrix.endK = matrix.beginGroup = isKLast ? shape.size() : split;
  ArrayRef<int64_t> sizesOfK =
      shape.take_front(matrix.endK).drop_front(matrix.beginK);
  if (count != columns ||
      llvm::any_of(sizesOfK, [](int64_t size) { return size <= 0; }))
    return std::nullopt;
  while (matrix.beginGroup > matrix.beginK &&
         matrix.isUniformAlong(matrix.beginGroup - 1))
    matrix.length *= shape[--matrix.beginGroup];
  matrix.groups = llvm::product_of(sizesOfK) / matrix.length;
  return matrix;
}

/// `tensor`, whose dimensions are those of `levels`, with the rows first.
Value QuantizedMatrix::arrange(TensorBuilder &b, Value tensor,
                               ArrayRef<int64_t> sizesOfK) const {
  SmallVector<OpFoldResult> rows = b.sizes(levels);
  rows.erase(rows.begin() + beginK, rows.begin() + endK);
  SmallVector<OpFoldResult> sizes =
      getAsIndexOpFoldResult(b.getContext(), sizesOfK);
  sizes.insert(isKLast ? sizes.begin() : sizes.end(), multiplySizes(b, rows));
  tensor = b.reshape(tensor, sizes);
  if (isKLast)
    return tensor;
  auto dims = llvm::to_vector(llvm::seq(int64_t(sizes.size())));
  std::rotate(dims.begin(), dims.end() - 1, dims.end());
  return PermuteOp::create(b, tensor, dims);
}

Value QuantizedMatrix::getLevels(TensorBuilder &b) const {
  return arrange(b, levels, {groups, length});
}

Value QuantizedMatrix::getByGroup(TensorBuilder &b, Value parameter,
                                  Type dtype) const {
  SmallVector<OpFoldResult> sizes = b.sizes(levels);
  std::fill(sizes.begin() + beginGroup, sizes.begin() + endK,
            b.getIndexAttr(1));
  return arrange(b, b.expand(b.cast(parameter, dtype), sizes), groups);
}

} // namespace tenon
