// Operands that are certain to be on the wrong device: reporting them, and
// moving them.

#include "Devices.h"

#include "tenon/Dialect/Ops.h"
#include "tenon/Support/Diagnostics.h"
#include "tenon/Transforms/Passes.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_INSERTTRANSFERSPASS
#define GEN_PASS_DEF_VERIFYDEVICESPASS
#include "tenon/Transforms/Passes.h.inc"

namespace {
struct Conflict {
  OpOperand *operand;
  DeviceFact actual, wanted;
  /// The operand that wants it there, unless a callee's argument does.
  OpOperand *leader;
};
} // namespace

/// Each operand once, in the order of the instances.
static SmallVector<Conflict> findConflicts(const Placement &placement) {
  SmallVector<Conflict> conflicts;
  DenseSet<OpOperand *> seen;
  for (Instance instance : placement.getInstances()) {
    auto add = [&](OpOperand *operand, DeviceFact wanted, OpOperand *leader) {
      DeviceFact actual = placement.get(operand->get(), instance);
      if (actual.device && wanted.device &&
          !maySameDevice(actual.device, wanted.device) &&
          seen.insert(operand).second)
        conflicts.push_back({operand, actual, wanted, leader});
    };
    instance.function.getBody().walk([&](Operation *op) {
      DeviceInference inference = placement.infer(op, instance);
      for (OpOperand *operand : inference.conflicts)
        add(operand, inference.result, inference.leader);
      auto call = dyn_cast<func::CallOp>(op);
      if (!call)
        return;
      func::FuncOp callee = placement.getCallee(call, instance).function;
      for (OpOperand &operand : call->getOpOperands()) {
        Attribute stated =
            callee.getArgAttr(operand.getOperandNumber(), kDeviceAttr);
        add(&operand, DeviceFact::on(DeviceAttr::read(stated), callee.getLoc()),
            nullptr);
      }
    });
  }
  return conflicts;
}

static void report(const Conflict &conflict) {
  auto [operand, actual, wanted, leader] = conflict;
  Operation *op = operand->getOwner();
  auto name = [](OpOperand *each) {
    return "operand " + std::to_string(each->getOperandNumber());
  };
  std::string other = leader ? name(leader) : "the callee's argument";
  InFlightDiagnostic error =
      emitError(op->getLoc())
      << "'" << op->getName() << "' op has " << name(operand) << " on "
      << actual.device.str() << ", but " << other << " on "
      << wanted.device.str() << "; move one with tenon.to_device";
  error.attachNote(Location(actual.origin))
      << name(operand) << " gets its device, " << actual.device.str()
      << ", here";
  error.attachNote(Location(wanted.origin))
      << other << " gets its device, " << wanted.device.str() << ", here";
}

void transfer(OpOperand &operand, DeviceAttr device) {
  ImplicitLocOpBuilder b(operand.getOwner()->getLoc(), operand.getOwner());
  operand.set(ToDeviceOp::create(b, operand.get(), device));
}

void mendConflicts(ModuleOp module) {
  // A transfer fixes an operand's device for good, so this ends. It nearly
  // always takes one round.
  while (true) {
    SmallVector<Conflict> conflicts =
        findConflicts(*specializeFunctions(module, /*mendsConflicts=*/true));
    if (conflicts.empty())
      return;
    for (const Conflict &conflict : conflicts)
      transfer(*conflict.operand, conflict.wanted.device);
  }
}

namespace {
struct VerifyDevicesPass : impl::VerifyDevicesPassBase<VerifyDevicesPass> {
  using Base::Base;

  void runOnOperation() override {
    markAllAnalysesPreserved();
    SmallVector<Conflict> conflicts = findConflicts(Placement(getOperation()));
    llvm::for_each(conflicts, report);
    if (!conflicts.empty() || (!available.empty() && failed(checkAvailable())))
      signalPassFailure();
  }

  /// Reports each device that the target lacks where it is first stated.
  LogicalResult checkAvailable() {
    DenseSet<DeviceAttr> lacking;
    auto check = [&](DeviceAttr device, Location loc) {
      if (device && !llvm::is_contained(available, device.getKind()) &&
          lacking.insert(device).second)
        emitRefusal(loc) << "the target lacks the device " << device.str()
                         << "; it has " << llvm::join(*available, ", ");
    };
    getOperation().walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (auto function = dyn_cast<func::FuncOp>(op))
        for (BlockArgument argument : function.getArguments())
          check(getStatedDevice(argument), argument.getLoc());
      if (isa<DeviceRuleOp>(op))
        check(op->getAttrOfType<DeviceAttr>("device"), op->getLoc());
      if (auto move = dyn_cast<ToDeviceOp>(op);
          move && move.getIndex() &&
          llvm::is_contained(available, move.getDeviceAttr().getKind()) &&
          !move.getDeviceAttr().isCpu()) {
        lacking.insert(move.getDeviceAttr());
        emitRefusal(op->getLoc()) << "the target lacks the device whose index "
                                     "is known only at run time";
      }
      // Lowered ops have nothing but the name that they were annotated with.
      if (auto name = op->getAttrOfType<StringAttr>(kDeviceAttr))
        check(DeviceAttr::read(name), op->getLoc());
    });
    return success(lacking.empty());
  }
};

struct InsertTransfersPass
    : impl::InsertTransfersPassBase<InsertTransfersPass> {
  void runOnOperation() override { mendConflicts(getOperation()); }
};
} // namespace

} // namespace tenon
