// Folds: constants, casts, and shape ops that do nothing.

#include "tenon/Dialect/Constants.h"
#include "tenon/Dialect/Ops.h"

using namespace mlir;

namespace tenon {

/// Larger constants fold only if they are splats: a kernel does it faster, and
/// the context would keep every intermediate for good.
static constexpr int64_t kMaxFoldedElements = 256;

/// Applies `apply` to the elements of constants that are splats or have the
/// shape of `type`. It returns null to give up.
static OpFoldResult
mapConstants(ArrayRef<Attribute> constants, RankedTensorType type,
             function_ref<Attribute(ArrayRef<Attribute>)> apply) {
  if (!type.hasStaticShape())
    return {};
  int64_t count = 1;
  for (Attribute constant : constants) {
    if (getSplatValue(constant))
      continue;
    auto dense = dyn_cast_if_present<DenseElementsAttr>(constant);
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
                   : cast<DenseElementsAttr>(all)
                         .getValues<Attribute>()[position];
    })));
    if (!results.back())
      return {};
  }
  return DenseElementsAttr::get(type, results);
}

/// `apply` takes two APFloats of the compute dtype, or two APInts.
template <typename Apply>
static OpFoldResult foldArithmetic(ElementwiseOp op,
                                   ArrayRef<Attribute> constants, Apply apply) {
  auto type = getTensorType(op->getResult(0));
  Type dtype = type.getElementType(), compute = getComputeDtype(dtype);
  if (!contains(Domain::Real, dtype) ||
      op->getNumOperands() > op.getRule().count)
    return {};
  return mapConstants(constants, type, [&](ArrayRef<Attribute> values) {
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
  if (!condition || !isSpeculatable(*this))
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
  return mapConstants(op.getOperands(), getType(),
                      [&](ArrayRef<Attribute> values) {
                        return convertValue(values[0], dtype);
                      });
}

OpFoldResult ConstantOp::fold(FoldAdaptor) { return getValue(); }

OpFoldResult FullOp::fold(FoldAdaptor op) {
  if (getDevice() || !getSizes().empty())
    return {};
  return mapConstants(
      op.getValue(), getType(), [&](ArrayRef<Attribute> values) {
        Type dtype = getType().getElementType();
        return fitsDtype(values[0], dtype) ? convertValue(values[0], dtype)
                                           : nullptr;
      });
}

/// For an op that only moves elements, and keeps their order if it keeps their
/// shape.
static OpFoldResult foldMove(Value input, Attribute constant,
                             RankedTensorType type, bool keepsOrder) {
  if (!type.hasStaticShape())
    return {};
  if (input.getType() == type && keepsOrder)
    return input;
  auto splat = dyn_cast_if_present<SplatElementsAttr>(constant);
  return splat ? splat.resizeSplat(type) : nullptr;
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
  return foldMove(getInput(), op.getInput(), getType(), true);
}

OpFoldResult ExpandOp::fold(FoldAdaptor op) {
  if (!getSizes().empty())
    return {};
  return foldMove(getInput(), op.getInput(), getType(), true);
}

OpFoldResult SliceOp::fold(FoldAdaptor op) {
  if (!getBounds().empty())
    return {};
  return foldMove(getInput(), op.getInput(), getType(), true);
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
  return foldMove(getInput(), op.getInput(), getType(), false);
}

} // namespace tenon
