// Elementwise ops, conversions and factories: what ODS cannot say of them.

#include "tenon/Dialect/Ops.h"

using namespace mlir;

namespace tenon {

Type ElementwiseOp::getCommonDtype() {
  ElementwiseRule rule = getRule();
  ValueRange promoted = rule.getPromoted(ValueRange((*this)->getOperands()));
  return tenon::getCommonDtype(rule.kind, TypeRange(promoted),
                               getDefaultDtypeAttr());
}

Type ElementwiseOp::getOperandDtype(unsigned index) {
  ElementwiseRule rule = getRule();
  Value operand = (*this)->getOperand(index);
  if (!rule.promotes(index))
    return getDtype(operand);
  Type common = getCommonDtype();
  bool single = llvm::all_of(getShapeOf(operand.getType()),
                             [](int64_t size) { return size == 1; });
  if (rule.preciseScale && index == 1 && single && isa<FloatType>(common) &&
      getDtype(operand) != common)
    return getComputeDtype(common);
  return common;
}

LogicalResult CastOp::verify() {
  return compareResultTypes(*this,
                            getType().clone(getShapeOf(getInput().getType())));
}

LogicalResult BitcastOp::verify() {
  Type from = getDtype(getInput()), to = getType().getElementType();
  if (!from.isIntOrFloat() || !to.isIntOrFloat() || from.isInteger(1) ||
      from.getIntOrFloatBitWidth() != to.getIntOrFloatBitWidth())
    return emitOpError() << "cannot read the bits of " << formatType(from)
                         << " as " << formatType(to);
  return compareResultTypes(*this,
                            getType().clone(getShapeOf(getInput().getType())));
}

LogicalResult ComplexOp::infer(Adaptor op, Inference &inference) {
  Shape shape(getShapeOf(op.getReal().getType()));
  if (failed(
          inference.checkDomain("a real part", op.getReal(), Domain::Float)) ||
      failed(inference.checkSameDtype({op.getReal(), op.getImag()})) ||
      failed(inference.broadcast(shape, getShapeOf(op.getImag().getType()))))
    return failure();
  return inference.yield(shape, ComplexType::get(getDtype(op.getReal())));
}

LogicalResult InplaceOp::infer(Adaptor op, Inference &inference) {
  Type from = getDtype(op.getValue()), to = getDtype(op.getTarget());
  if (!canCast(from, to))
    return inference.require(
        false, "cannot store a result of dtype " + formatType(from) +
                   " in a target of dtype " + formatType(to) +
                   "; use the out-of-place op, or cast the target first");
  if (failed(inference.checkShape("a value", op.getValue(),
                                  getShapeOf(op.getTarget().getType()))))
    return failure();
  return inference.yield(op.getTarget().getType());
}

LogicalResult ItemOp::infer(Adaptor op, Inference &inference) {
  if (failed(inference.checkShape("an input", op.getInput(), {})))
    return failure();
  return inference.yield(getNumberType(getDtype(op.getInput())));
}

template <typename Op>
static LogicalResult verifyFactory(Op op, Type dtype) {
  SmallVector<Type> types;
  Inference inference(Op::getOperationName(), op.getLoc(), types);
  if (failed(
          inference.checkSizes("sizes", op.getStaticSizes(), op.getSizes())) ||
      failed(inference.yield(op.getStaticSizes(), dtype)))
    return failure();
  return compareResultTypes(op, types);
}

LogicalResult FullOp::verify() {
  return verifyFactory(*this, getType().getElementType());
}

LogicalResult IotaOp::verify() {
  return verifyFactory(*this, IntegerType::get(getContext(), 64));
}

} // namespace tenon
