// Identity mul and add. None of these patterns changes a bit of a result,
// unless the op's fast-math flags allow it.

#include "Identities.h"

#include "tenon/Dialect/Constants.h"
#include "tenon/Dialect/TensorBuilder.h"

using namespace mlir;
using mlir::arith::FastMathFlags;

namespace tenon {

static bool allows(ElementwiseOp op, FastMathFlags flags) {
  return bitEnumContainsAll(op.getFastmath(), flags);
}

/// The operand as the op reads it, if it is a splat.
static Attribute getOperandValue(ElementwiseOp op, unsigned index) {
  Attribute value = getSplatValue(op->getOperand(index));
  return value ? convertValue(value, op.getOperandDtype(index)) : nullptr;
}

static bool isNegative(Attribute value) {
  auto floating = dyn_cast_if_present<FloatAttr>(value);
  return floating && floating.getValue().isNegative();
}

/// Whether no element of `value` is -0.0 once it is a `dtype`.
static bool cannotBeNegativeZero(Value value, Type dtype) {
  if (isa<IntegerType>(getDtype(value)))
    return true;
  Operation *source = value.getDefiningOp();
  // Narrowing may round a tiny negative number to -0.0.
  if (!source || !isLossless(getDtype(value), dtype))
    return false;
  if (auto cast = dyn_cast<CastOp>(source))
    return isa<IntegerType>(getDtype(cast.getInput()));
  // A sum is -0.0 only if both of its terms are.
  if (auto add = dyn_cast<AddOp>(source); add && !add.getAlpha()) {
    Attribute term = getOperandValue(add, 1);
    return hasValue(term, 0) && !isNegative(term) &&
           add.getFastmath() == FastMathFlags::none;
  }
  return source->hasTrait<NeverNegativeZero>();
}

static bool isZeroSignUnseen(Operation *op) {
  return llvm::all_of(op->getUsers(), [](Operation *user) {
    return user->hasTrait<IgnoresZeroSign>() ||
           (isa<CastOp>(user) &&
            isa<IntegerType>(getDtype(user->getResult(0))));
  });
}

/// Whether the result is on the device of operand `index`, wherever that is.
static bool decidesDevice(ElementwiseOp op, unsigned index) {
  if (getTier(op->getOperand(index).getType()) == Tier::Dimensioned)
    return true;
  // A number or a 0-d tensor may be carried off by the other operand.
  auto factOf = [&](unsigned position) {
    Value operand = op->getOperand(position);
    return isNumber(operand.getType()) ? DeviceFact::unstated(operand.getType())
                                       : getEvidentDevice(operand);
  };
  DeviceFact own = factOf(index), other = factOf(1 - index);
  if (other.device && own == other)
    return true;
  if (getTier(op->getOperand(1 - index).getType()) == Tier::Dimensioned)
    return own.device && !own.isCpu();
  return other.kind == DeviceFact::Kind::Free ||
         (other.isCpu() && own.kind != DeviceFact::Kind::Free);
}

/// Replaces `op` by one of its operands, or by zeros like it, with the cast and
/// the broadcast that the op applied to it.
static LogicalResult replaceByOperand(ElementwiseOp op, unsigned index,
                                      PatternRewriter &rewriter,
                                      bool asZeros = false) {
  Value kept = op->getOperand(index);
  ArrayRef<int64_t> own = getShapeOf(kept.getType());
  ArrayRef<int64_t> other = getShapeOf(op->getOperand(1 - index).getType());
  // The op stays where it has sizes to compare at run time.
  for (auto [size, next] : llvm::zip(llvm::reverse(own), llvm::reverse(other)))
    if (next != 1 && ShapedType::isDynamicShape({size, next}))
      return failure();
  if (ShapedType::isDynamicShape(other) || !decidesDevice(op, index))
    return failure();

  TensorBuilder b(op, rewriter.getListener());
  RankedTensorType type = getTensorType(op->getResult(0));
  Value result = b.cast(kept, type.getElementType());
  if (asZeros)
    result = FullLikeOp::create(b, result.getType(), result, b.integer(0),
                                DeviceAttr());
  Shape shape(own);
  SmallVector<Type> unused;
  if (succeeded(Inference("", {}, unused).broadcast(shape, other)) &&
      ArrayRef(shape) != own) {
    SmallVector<OpFoldResult> sizes = b.sizes(result);
    sizes.insert(sizes.begin(), shape.size() - own.size(), OpFoldResult());
    for (auto [size, known] : llvm::zip(sizes, shape))
      if (ShapedType::isStatic(known))
        size = b.getIndexAttr(known);
    result = b.expand(result, sizes);
  }
  b.replace(rewriter, op, result);
  return success();
}

/// Complex arithmetic multiplies by 1 + 0i, and infinity times 0i is NaN.
static bool hasIdentities(ElementwiseOp op) {
  return !isa<ComplexType>(op.getCommonDtype()) ||
         allows(op,
                FastMathFlags::nnan | FastMathFlags::ninf | FastMathFlags::nsz);
}

/// x * 1, 1 * x, x / 1 -> x
LogicalResult dropUnitScale(ElementwiseOp op, PatternRewriter &rewriter) {
  if (!hasIdentities(op))
    return failure();
  if (hasValue(getOperandValue(op, 1), 1))
    return replaceByOperand(op, 0, rewriter);
  if (isa<MulOp>(op) && hasValue(getOperandValue(op, 0), 1))
    return replaceByOperand(op, 1, rewriter);
  return failure();
}

/// x * 0, 0 * x -> full_like(x, 0)
LogicalResult dropZeroScale(ElementwiseOp op, PatternRewriter &rewriter) {
  if (!isa<IntegerType>(op.getCommonDtype()) &&
      !allows(op, FastMathFlags::nnan | FastMathFlags::nsz))
    return failure();
  for (unsigned index : {1, 0})
    if (hasValue(getOperandValue(op, index), 0))
      return replaceByOperand(op, 1 - index, rewriter, /*asZeros=*/true);
  return failure();
}

/// x + 0, 0 + x, x - 0 -> x
LogicalResult dropZeroTerm(ElementwiseOp op, PatternRewriter &rewriter) {
  if (op->getNumOperands() != 2 || !hasIdentities(op))
    return failure();
  bool subtracts = isa<SubOp>(op);
  Type dtype = op.getCommonDtype();
  for (unsigned index : {1, 0}) {
    Attribute term = getOperandValue(op, index);
    if (!hasValue(term, 0) || (subtracts && index == 0))
      continue;
    // Adding +0.0 turns -0.0 into +0.0.
    bool exact = isa<IntegerType>(dtype) || isNegative(term) != subtracts;
    if (exact || allows(op, FastMathFlags::nsz) ||
        cannotBeNegativeZero(op->getOperand(1 - index), dtype) ||
        isZeroSignUnseen(op))
      return replaceByOperand(op, 1 - index, rewriter);
  }
  return failure();
}

} // namespace tenon
