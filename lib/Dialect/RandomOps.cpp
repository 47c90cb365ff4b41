#include "tenon/Dialect/Ops.h"

using namespace mlir;

namespace tenon {

static LogicalResult verifyDraw(auto op) {
  SmallVector<Type, 2> types{op.getNext().getType()};
  Inference inference(op.getOperationName(), op.getLoc(), types);
  if (failed(
          inference.checkSizes("sizes", op.getStaticSizes(), op.getSizes())) ||
      failed(inference.yield(op.getStaticSizes(), getDtype(op.getResult()))))
    return failure();
  return compareResultTypes(op, types);
}

LogicalResult RandOp::verify() { return verifyDraw(*this); }
LogicalResult RandnOp::verify() { return verifyDraw(*this); }
LogicalResult RandintOp::verify() { return verifyDraw(*this); }
LogicalResult BernoulliOp::verify() { return verifyDraw(*this); }

LogicalResult RandpermOp::verify() {
  if (getStaticSizes().size() != 1)
    return emitOpError("needs one size");
  return verifyDraw(*this);
}

} // namespace tenon
