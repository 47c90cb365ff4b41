#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include "tenon/Analysis/Placement.h"
#include "tenon/Target/IREE/Dialects.h"
#include "tenon/Target/IREE/Passes.h"
#include "tenon/Target/IREE/Program.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_IREEPLACEPASS
#include "tenon/Target/IREE/Passes.h.inc"

/// `cuda` is `cuda:0`, and there is one CPU.
static std::string getIreeName(DeviceAttr device) {
  if (device.getKind() == "cpu")
    return "cpu";
  return (device.getKind() + "_" + Twine(device.getIndex().value_or(0))).str();
}

static Attribute getAffinity(DeviceAttr device) {
  Builder b(device.getContext());
  return iree::getForeignAttr(b, "hal",
                              "device.promise<@" + getIreeName(device) + ">");
}

static DeviceAttr getDevice(Operation *op) {
  return forwardsOperands(op)
             ? nullptr
             : DeviceAttr::read(op->getDiscardableAttr(kDeviceAttr));
}

/// Moves each tensor that `op` reads to its device, unless it is known to be
/// there.
static void bringOperands(Operation *op, DeviceAttr device) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  DenseMap<Value, Value> moved;
  op->walk([&](Operation *reader) {
    for (OpOperand &operand : reader->getOpOperands()) {
      Value tensor = operand.get();
      Operation *source = tensor.getDefiningOp();
      if (!isa<RankedTensorType>(tensor.getType()) ||
          isa_and_present<tensor::EmptyOp, tensor::FromElementsOp>(source) ||
          op->isAncestor(tensor.getParentBlock()->getParentOp()))
        continue;
      DeviceAttr own = source ? getDevice(source) : getStatedDevice(tensor);
      if (own && getIreeName(own) == getIreeName(device))
        continue;
      Value &copy = moved[tensor];
      if (!copy)
        copy = iree::createForeign(b, "flow.tensor.transfer",
                                   iree::withSizes(b, tensor), tensor.getType(),
                                   {{"target", getAffinity(device)}})
                   ->getResult(0);
      operand.set(copy);
    }
  });
}

namespace {
struct IREEPlacePass : impl::IREEPlacePassBase<IREEPlacePass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    llvm::SetVector<Attribute> names;
    Builder b(&getContext());
    auto note = [&](DeviceAttr device) {
      if (device)
        names.insert(b.getStringAttr(getIreeName(device)));
    };
    SmallVector<Operation *> placed;
    module.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (auto function = dyn_cast<func::FuncOp>(op))
        for (BlockArgument argument : function.getArguments())
          note(getStatedDevice(argument));
      if (!getDevice(op))
        return WalkResult::advance();
      note(getDevice(op));
      placed.push_back(op);
      return WalkResult::skip();
    });
    if (names.size() < 2)
      return;

    module->setAttr(iree::kDevicesAttr, b.getArrayAttr(names.getArrayRef()));
    for (Operation *op : placed)
      bringOperands(op, getDevice(op));
    for (auto function : module.getOps<func::FuncOp>()) {
      for (unsigned index = 0;
           function.isPublic() && index < function.getNumArguments(); ++index)
        if (auto device =
                DeviceAttr::read(function.getArgAttr(index, kDeviceAttr)))
          function.setArgAttr(index, "iree.abi.affinity", getAffinity(device));
      for (unsigned index = 0;
           function.isPublic() && index < function.getNumResults(); ++index)
        if (auto device =
                DeviceAttr::read(function.getResultAttr(index, kDeviceAttr)))
          function.setResultAttr(index, "iree.abi.affinity",
                                 getAffinity(device));
    }
  }
};
} // namespace

} // namespace tenon
