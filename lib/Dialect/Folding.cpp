// Folds: constants, casts, and shape ops that do nothing.

#include "tenon/Dialect/Constants.h"
#include "tenon/Dialect/Ops.h"

using namespace mlir;

namespace tenon {

/// Larger constants fold only if they are splats: a kernel does it faster, and
/// the context would keep every intermediate for good.
static constexpr int64_t kMaxFoldedElements = 256;

/// `value`, on the device that `op` has its result on when its operands are
/// `constants`. Nothing where they conflict.
static OpFoldResult place(Operation *op, ArrayRef<Attribute> constants,
                          ElementsAttr value) {
  DeviceInference inference = inferDevice(op, [&](OpOperand &operand) {
    auto placed = dyn_cast<PlacedAttr>(constants[operand.getOperandNumber()]);
    return placed ? DeviceFact::on(placed.getDevice(), op->getLoc())
                  : DeviceFact::unstated(operand.get().getType());
  });
  if (!inference.conflicts.empty())
    return {};
  if (DeviceAttr device = inference.result.device)
    return PlacedAttr::get(op->getContext(), value, device);
  // A 0-d constant with no device goes along with any, which the result may
  // not.
  if (!(inference.result == DeviceFact::unstated(value.getType())))
    return {};
  return value;
}

/// Applies `apply` to the elements of constants that are splats or have the
/// shape of the result. It returns null to give up.
static OpFoldResult
mapConstants(Operation *op, ArrayRef<Attribute> constants,
             function_ref<Attribute(ArrayRef<Attribute>)> apply) {
  RankedTensorType type = getTensorType(op->getResult(0));
  if (!type.hasStaticShape())
    return {};
  int64_t count = 1;
  for (Attribute constant : constants) {
    if (getSplatValue(constant))
      continue;
    auto dense = dyn_cast_if_present<DenseElementsAttr>(stripDevice(constant));
    if (!dense || dense.getType().getShape() != type.getShape() ||
        dense.size() > kMaxFoldedElements || dense.empty())
      return {};
    count = dense.size();
  }
  SmallVector<Attribute> results;
  for (int64_t position = 0; position < count; ++position) {
    results.push_back(apply(llvm::map_to_vector(constants, [&](Attribute all) {
      Attribute splat = getSplatValue(all);
      return splat ? splat
                   : cast<DenseElementsAttr>(stripDevice(all))
                         .getValues<Attribute>()[position];
    })));
    if (!results.back())
      return {};
  }
  return place(op, constants, DenseElementsAttr::get(type, results));
}

/// `apply` takes two APFloats of the compute dtype, or two APInts.
template <typename Apply>
static OpFoldResult foldArithmetic(ElementwiseOp op,
                                   ArrayRef<Attribute> constants, Apply apply) {
  Type dtype = getDtype(op->getResult(0)), compute = getComputeDtype(dtype);
  if (!contains(Domain::Real, dtype) ||
      op->getNumOperands() > op.getRule().count)
    return {};
  return mapConstants(op, constants, [&](ArrayRef<Attribute> values) {
    auto read = [&](unsigned index) {
      return convertValue(
          convertValue(values[index], op.getOperandDtype(index)), compute);
    };
    Attribute lhs = read(0), rhs = read(values.size() - 1);
    if (isa<IntegerType>(dtype))
      return Attribute(
          IntegerAttr::get(dtype, apply(cast<IntegerAttr>(lhs).getValue(),
                                        cast<IntegerAttr>(rhs).getValue())));
    return convertValue(
        FloatAttr::get(compute, apply(cast<FloatAttr>(lhs).getValue(),
                                      cast<FloatAttr>(rhs).getValue())),
        dtype);
  });
}

OpFoldResult AddOp::fold(FoldAdaptor op) {
  return foldArithmetic(*this, op.getOperands(),
                        [](const auto &a, const auto &b) { return a + b; });
}

OpFoldResult SubOp::fold(FoldAdaptor op) {
  return foldArithmetic(*this, op.getOperands(),
                        [](const auto &a, const auto &b) { return a - b; });
}

OpFoldResult MulOp::fold(FoldAdaptor op) {
  // Half of an FMA must not round by itself.
  if (bitEnumContainsAny(getFastmath(), arith::FastMathFlags::contract))
    return {};
  return foldArithmetic(*this, op.getOperands(),
                        [](const auto &a, const auto &b) { return a * b; });
}

OpFoldResult DivOp::fold(FoldAdaptor op) {
  return foldArithmetic(
      *this, op.getOperands(),
      llvm::makeVisitor(
          [](const APFloat &a, const APFloat &b) { return a / b; },
          [](const APInt &, const APInt &) -> APInt {
            llvm_unreachable("div gives floats");
          }));
}

OpFoldResult NegOp::fold(FoldAdaptor op) {
  return foldArithmetic(*this, op.getOperands(),
                        [](const auto &a, const auto &) { return -a; });
}

/// where(true, x, y) -> x
OpFoldResult WhereOp::fold(FoldAdaptor op) {
  Attribute condition = getSplatValue(op.getCondition());
  // A 0-d operand may be on the CPU where the result is not.
  if (!condition || !isSpeculatable(*this) || getType().getRank() == 0)
    return {};
  Value chosen = hasValue(condition, 0) ? getRhs() : getLhs();
  return chosen.getType() == getType() ? chosen : nullptr;
}

/// cast(cast(x, wider), t) -> cast(x, t)
OpFoldResult CastOp::fold(FoldAdaptor op) {
  if (getInput().getType() == getType())
    return getInput();
  Type dtype = getType().getElementType();
  if (auto inner = getInput().getDefiningOp<CastOp>()) {
    Value source = inner.getInput();
    Type from = getDtype(source), middle = getDtype(inner);
    // An integer wraps into a narrower one, which its float would not.
    bool wraps = isa<IntegerType>(from) && !isa<IntegerType>(middle) &&
                 isa<IntegerType>(dtype);
    if (isLossless(from, middle) && !wraps &&
        getShapeOf(source.getType()) == inner.getType().getShape()) {
      getInputMutable().set(source);
      return source.getType() == getType() ? source : getResult();
    }
  }
  return mapConstants(*this, op.getOperands(), [&](ArrayRef<Attribute> values) {
    return convertValue(values[0], dtype);
  });
}

OpFoldResult ConstantOp::fold(FoldAdaptor) {
  if (DeviceAttr device = getDeviceAttr())
    return PlacedAttr::get(getContext(), getValue(), device);
  return getValue();
}

OpFoldResult FullOp::fold(FoldAdaptor op) {
  if (!getSizes().empty())
    return {};
  return mapConstants(*this, op.getOperands(), [&](ArrayRef<Attribute> values) {
    Type dtype = getType().getElementType();
    return fitsDtype(values[0], dtype) ? convertValue(values[0], dtype)
                                       : nullptr;
  });
}

/// For an op that only moves elements, and keeps their order if it keeps their
/// shape.
static OpFoldResult foldMove(Operation *op, Attribute constant,
                             bool keepsOrder) {
  RankedTensorType type = getTensorType(op->getResult(0));
  if (!type.hasStaticShape())
    return {};
  if (op->getOperand(0).getType() == type && keepsOrder)
    return op->getOperand(0);
  auto splat = dyn_cast_if_present<SplatElementsAttr>(stripDevice(constant));
  return splat ? place(op, constant, splat.resizeSplat(type)) : OpFoldResult();
}

/// reshape(reshape(x)) -> reshape(x)
OpFoldResult ReshapeOp::fold(FoldAdaptor op) {
  auto inner = getInput().getDefiningOp<ReshapeOp>();
  if (inner && isSpeculatable(inner)) {
    getInputMutable().assign(inner.getInput());
    return getResult();
  }
  if (!getSizes().empty())
    return {};
  return foldMove(*this, op.getInput(), true);
}

OpFoldResult ExpandOp::fold(FoldAdaptor op) {
  if (!getSizes().empty())
    return {};
  return foldMove(*this, op.getInput(), true);
}

OpFoldResult SliceOp::fold(FoldAdaptor op) {
  if (!getBounds().empty())
    return {};
  return foldMove(*this, op.getInput(), true);
}

/// permute(permute(x)) -> permute(x)
OpFoldResult PermuteOp::fold(FoldAdaptor op) {
  if (llvm::is_sorted(getDims()) && getInput().getType() == getType())
    return getInput();
  if (auto inner = getInput().getDefiningOp<PermuteOp>()) {
    Shape dims;
    for (int64_t dim : getDims())
      dims.push_back(inner.getDims()[dim]);
    setDims(dims);
    getInputMutable().assign(inner.getInput());
    return getResult();
  }
  return foldMove(*this, op.getInput(), false);
}

} // namespace tenon
