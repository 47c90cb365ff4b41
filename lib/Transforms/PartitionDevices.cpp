#include "Devices.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tenon/Dialect/Ops.h"
#include "tenon/Transforms/Passes.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_PARTITIONDEVICESPASS
#include "tenon/Transforms/Passes.h.inc"

static bool isTensorValue(Value value) {
  return isa<TensorType>(value.getType());
}

/// Gives `target` to each argument and each new tensor that states no device.
static void stateDefaults(ModuleOp module, DeviceAttr target) {
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isPublic())
      for (BlockArgument argument : function.getArguments())
        if (isTensorValue(argument) && !getStatedDevice(argument))
          function.setArgAttr(argument.getArgNumber(), kDeviceAttr, target);
  }
  module.walk([&](Operation *op) {
    if (isa<ConstantOp, FullOp, IotaOp>(op) && !op->hasAttr("device") &&
        getTier(op->getResult(0).getType()) == Tier::Dimensioned)
      op->setAttr("device", target);
  });
}

/// Where paths disagree, each moves its tensor to `target`. Unless `forces`,
/// one whose own device is still unknown waits for the merge before it to
/// settle.
static void settleMerges(const Placement &placement, DeviceAttr target,
                         bool forces) {
  llvm::SetVector<OpOperand *> moved;
  for (Instance instance : placement.getInstances()) {
    auto settle = [&](OpOperand &operand, DeviceFact merged) {
      DeviceFact own = placement.get(operand.get(), instance);
      bool isUnknown = own.kind == DeviceFact::Kind::Unknown;
      if (merged.kind == DeviceFact::Kind::Unknown && own.isReached() &&
          own.device != target && (forces || !isUnknown))
        moved.insert(&operand);
    };
    instance.function.getBody().walk([&](Operation *op) {
      forEachEdge(op, [&](OpOperand &operand, Value input) {
        settle(operand, placement.get(input, instance));
      });
      if (isa<func::ReturnOp>(op))
        for (OpOperand &operand : op->getOpOperands())
          settle(operand,
                 placement.getResult(operand.getOperandNumber(), instance));
    });
  }
  for (OpOperand *operand : moved)
    transfer(*operand, target);
}

/// The device that a tensor op runs on. Transfers and control flow have none.
static DeviceAttr getHome(Operation *op, const Placement &placement,
                          Instance instance, DeviceAttr target) {
  if (isa<ToDeviceOp>(op) || forwardsOperands(op) || op->getNumResults() == 0 ||
      !isTensorValue(op->getResult(0)))
    return {};
  DeviceFact fact = placement.get(op->getResult(0), instance);
  if (fact.kind == DeviceFact::Kind::Free)
    return DeviceAttr::get(op->getContext(), "cpu", std::nullopt);
  return fact.device ? fact.device : target;
}

namespace {
/// Sorts the ops of a block into regions. An op joins the last region of its
/// device if its operands are ready by then, and no effect lies between.
class Grouping {
public:
  explicit Grouping(Block &block) : block(block) {}

  void add(Operation *op, DeviceAttr device);
  void apply();

private:
  /// Even slots lie between regions, and odd ones are regions.
  struct Slot {
    DeviceAttr device;
    SmallVector<Operation *> ops;
  };

  void wrap(const Slot &slot);

  Block &block;
  SmallVector<Slot> slots{1};
  DenseMap<Operation *, size_t> slotOf;
  DenseMap<DeviceAttr, size_t> lastRegion;
  size_t barrier = 0;
};
} // namespace

void Grouping::add(Operation *op, DeviceAttr device) {
  size_t slot = barrier;
  for (Value operand : op->getOperands())
    slot = std::max(slot, slotOf.lookup(operand.getDefiningOp()));
  if (device) {
    size_t &last = lastRegion[device];
    if (last == 0 || last < slot) {
      last = slots.size();
      slots.append({{device}, {}});
    }
    slot = last;
  } else if (op->getNumRegions() > 0 || !isMemoryEffectFree(op)) {
    slot = barrier = slots.size() - 1;
  } else if (llvm::any_of(op->getResults(), isTensorValue) || isa<ItemOp>(op)) {
    // Arithmetic on sizes may stay in a region, but a transfer leaves it.
    slot += slot % 2;
  }
  slots[slot].ops.push_back(op);
  slotOf[op] = slot;
}

void Grouping::wrap(const Slot &slot) {
  size_t own = slotOf[slot.ops.front()];
  auto isOutside = [&](OpOperand &use) {
    return slotOf.lookup(use.getOwner()) != own;
  };
  SmallVector<Value> results;
  for (Operation *op : slot.ops)
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUses(), isOutside))
        results.push_back(result);

  ImplicitLocOpBuilder b(slot.ops.front()->getLoc(), slot.ops.front());
  auto region = scf::ExecuteRegionOp::create(b, TypeRange(ValueRange(results)),
                                             /*no_inline=*/true);
  region->setAttr(kRegionDeviceAttr, slot.device);
  for (auto [inner, outer] : llvm::zip(results, region.getResults()))
    inner.replaceUsesWithIf(outer, isOutside);
  Block *body = b.createBlock(&region.getRegion());
  for (Operation *op : slot.ops)
    op->moveBefore(body, body->end());
  scf::YieldOp::create(b, results);
}

void Grouping::apply() {
  for (const Slot &slot : slots) {
    for (Operation *op : slot.ops)
      op->moveBefore(block.getTerminator());
    if (slot.device)
      wrap(slot);
  }
}

/// Makes the moves explicit that 0-d tensors and indices get for free, and then
/// groups each block.
static void partition(const Placement &placement, Instance instance,
                      DeviceAttr target) {
  DenseMap<Operation *, DeviceAttr> homes;
  SmallVector<Block *> blocks;
  instance.function.getBody().walk([&](Block *block) {
    if (!block->getParentOp()->hasAttr(kRegionDeviceAttr) &&
        (isa<func::FuncOp>(block->getParentOp()) ||
         forwardsOperands(block->getParentOp())))
      blocks.push_back(block);
  });
  for (Block *block : blocks) {
    for (Operation &op : *block) {
      DeviceAttr home = homes[&op] = getHome(&op, placement, instance, target);
      if (!home)
        continue;
      for (OpOperand &operand : op.getOpOperands()) {
        DeviceFact fact = placement.get(operand.get(), instance);
        bool isThere = fact.device ? maySameDevice(fact.device, home)
                                   : home.getKind() == "cpu" &&
                                         fact.kind == DeviceFact::Kind::Free;
        if (!isThere && getDeviceRole(operand) != DeviceRole::Ignored)
          transfer(operand, home);
      }
    }
  }
  for (Block *block : blocks) {
    Grouping grouping(*block);
    for (Operation &op : block->without_terminator())
      grouping.add(&op, homes.lookup(&op));
    grouping.apply();
  }
}

namespace {
struct PartitionDevicesPass
    : impl::PartitionDevicesPassBase<PartitionDevicesPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    DeviceAttr device =
        DeviceAttr::read(StringAttr::get(&getContext(), target));
    if (!device) {
      emitError(module.getLoc())
          << "'" << StringRef(target) << "' is no device";
      return signalPassFailure();
    }
    WalkResult dynamic = module.walk([](ToDeviceOp op) {
      return op.getIndex() ? WalkResult(op.emitOpError(
                                 "has a device that is known only at run "
                                 "time, and so belongs to no region"))
                           : WalkResult::advance();
    });
    if (dynamic.wasInterrupted())
      return signalPassFailure();

    // type_as hides a transfer, which must lie between regions.
    module.walk([](TypeAsOp op) {
      ImplicitLocOpBuilder b(op.getLoc(), op);
      op.getInputMutable().assign(ToDeviceOp::create(
          b, op.getInput(), op.getOther(), Value(), DeviceAttr()));
    });
    stateDefaults(module, device);
    // The first round keeps what follows a merge from moving without need.
    for (bool forces : {false, true})
      settleMerges(*specializeFunctions(module, /*mendsConflicts=*/true),
                   device, forces);
    mendConflicts(module);

    std::unique_ptr<Placement> placement = specializeFunctions(module);
    DenseSet<Operation *> done;
    for (Instance instance : placement->getInstances())
      if (done.insert(instance.function).second)
        partition(*placement, instance, device);
    annotateDevices(Placement(module));
  }
};
} // namespace

} // namespace tenon
