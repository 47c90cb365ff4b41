#include "mlir/IR/PatternMatch.h"
#include "tenon/Dialect/Constants.h"
#include "tenon/Dialect/Ops.h"

using namespace mlir;

namespace tenon {

/// How many of a tensor's users a transfer looks through for its twin.
static constexpr unsigned kMaxTwinSearch = 32;

LogicalResult ToDeviceOp::infer(Adaptor op, Inference &inference) {
  DeviceAttr device = op.getDeviceAttr();
  if (failed(
          inference.require(bool(device) != bool(op.getLike()),
                            "needs either a device or a tensor to be like")) ||
      failed(inference.require(
          !op.getIndex() || (device && !device.getIndex()),
          "has an index, so it needs a device that has none")))
    return failure();
  return inference.yield(op.getInput().getType());
}

LogicalResult FullLikeOp::verify() {
  return compareResultTypes(*this,
                            getType().clone(getInput().getType().getShape()));
}

OpFoldResult ToDeviceOp::fold(FoldAdaptor op) {
  // to_device(to_device(x, a), b) -> to_device(x, b)
  auto inner = getInput().getDefiningOp<ToDeviceOp>();
  if (inner && inner.getInput().getType() == inner.getType()) {
    getInputMutable().assign(inner.getInput());
    return getResult();
  }
  if (getInput().getType() != getType())
    return {};
  DeviceFact target = getEvidentDevice(getResult());
  if (getLike() == getInput() ||
      (target.device && target == getEvidentDevice(getInput())))
    return getInput();
  auto constant = dyn_cast_if_present<ElementsAttr>(stripDevice(op.getInput()));
  if (constant && target.device)
    return PlacedAttr::get(getContext(), constant, target.device);
  return {};
}

LogicalResult ToDeviceOp::canonicalize(ToDeviceOp op,
                                       PatternRewriter &rewriter) {
  // to_device(full, a) -> full on a
  Operation *source = op.getInput().getDefiningOp();
  DeviceAttr device = getEvidentDevice(op).device;
  if (isa_and_present<FullOp, IotaOp, FullLikeOp>(source) && device &&
      op.getInput().getType() == op.getType()) {
    Operation *factory = rewriter.clone(*source);
    factory->setAttr("device", device);
    if (factory->removeAttr(kDeviceAttr))
      factory->setAttr(kDeviceAttr, device);
    rewriter.replaceOp(op, factory);
    return success();
  }

  // A transfer that has been made already is not made again.
  unsigned budget = kMaxTwinSearch;
  for (Operation *twin : op.getInput().getUsers()) {
    if (budget-- == 0)
      break;
    if (twin != op && twin->getBlock() == op->getBlock() &&
        OperationEquivalence::isEquivalentTo(
            twin, op, OperationEquivalence::exactValueMatch, nullptr,
            OperationEquivalence::IgnoreLocations) &&
        twin->isBeforeInBlock(op)) {
      rewriter.replaceOp(op, twin);
      return success();
    }
  }
  return failure();
}

} // namespace tenon
