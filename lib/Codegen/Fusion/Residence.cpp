#include "Residence.h"

#include "../PassInput.h"

#include "tenon/Analysis/Placement.h"
#include "tenon/Codegen/Stage.h"
#include "tenon/Runtime/ABI.h"
#include "tenon/Support/Diagnostics.h"

using namespace mlir;

namespace tenon::fusion {

static bool isAccelerator(DeviceAttr device) {
  return device && !device.isCpu();
}

/// The one accelerator that the module names, or null.
static FailureOr<DeviceAttr> findNamedAccelerator(ModuleOp module) {
  DeviceAttr named;
  auto note = [&](DeviceAttr device, Location loc) -> LogicalResult {
    if (isAccelerator(device) && named && !maySameDevice(named, device))
      return emitRefusal(loc)
             << "the target lacks the device " << device.str()
             << "; a program has one GPU, and this one has " << named.str();
    if (isAccelerator(device) && (!named || device.getIndex()))
      named = device;
    return success();
  };
  WalkResult scan =
      module.walk<WalkOrder::PreOrder>([&](Operation *op) -> WalkResult {
        if (auto function = dyn_cast<func::FuncOp>(op))
          for (BlockArgument argument : function.getArguments())
            if (failed(note(getStatedDevice(argument), argument.getLoc())))
              return failure();
        return note(getLoweredDevice(op), op->getLoc());
      });
  if (scan.wasInterrupted())
    return failure();
  return named;
}

static void forEachTensor(func::FuncOp function,
                          function_ref<void(Value)> visit) {
  function.walk([&](Block *block) {
    llvm::for_each(llvm::make_filter_range(block->getArguments(), isShaped),
                   visit);
    for (Operation &op : *block)
      llvm::for_each(llvm::make_filter_range(op.getResults(), isShaped), visit);
  });
}

FailureOr<Residence> Residence::analyze(ModuleOp module,
                                        StringAttr accelerator) {
  Residence residence;
  residence.host = {{}, findCostModel(module, {})};
  if (!residence.host.costs)
    return failure();
  if (!accelerator)
    return residence;
  residence.accelerator = {accelerator, findCostModel(module, accelerator)};
  FailureOr<DeviceAttr> found = findNamedAccelerator(module);
  if (!residence.accelerator.costs || failed(found))
    return failure();
  DeviceAttr named = found.value_or(nullptr);
  module->setAttr(kAcceleratorAttr, accelerator);
  if (std::optional<unsigned> index = named ? named.getIndex() : std::nullopt)
    module->setAttr(kDeviceIndexAttr,
                    Builder(module).getI64IntegerAttr(*index));

  Placement placement(module, /*mendsConflicts=*/true);
  for (Instance instance : placement.getInstances()) {
    auto goesToAccelerator = [&](const DeviceFact &fact) {
      return !named || !fact.isCpu();
    };
    forEachTensor(instance.function, [&](Value tensor) {
      if (goesToAccelerator(placement.get(tensor, instance)))
        residence.onAccelerator.insert(tensor);
    });
    for (auto [index, type] :
         llvm::enumerate(instance.function.getResultTypes()))
      if (isa<ShapedType>(type) &&
          goesToAccelerator(placement.getResult(index, instance)))
        residence.resultsOnAccelerator.insert({instance.function, index});
  }
  residence.routeOperands(module);
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPublic() && !function.isExternal())
      residence.describe(function);
  return residence;
}

Device Residence::get(Operation *op) const {
  bool isOnAccelerator = llvm::any_of(op->getResults(), [&](Value result) {
    return onAccelerator.contains(result);
  });
  return isOnAccelerator ? accelerator : host;
}

bool Residence::returnsOnAccelerator(func::FuncOp function,
                                     unsigned result) const {
  // An argument that is written to stays where it is.
  if (auto target =
          function.getResultAttrOfType<IntegerAttr>(result, kMutatesAttr))
    return onAccelerator.contains(function.getArgument(target.getInt()));
  return resultsOnAccelerator.contains({function, result});
}

void Residence::routeOperands(ModuleOp module) {
  SymbolTable symbols(module);
  auto route = [&](OpOperand &operand, bool toAccelerator) {
    if (toAccelerator)
      sentToAccelerator.insert(&operand);
  };
  auto routeTo = [&](OpOperand &operand, Value receiver) {
    route(operand, onAccelerator.contains(receiver));
  };
  module.walk([&](Operation *op) {
    forEachEdge(op, routeTo);
    if (isa<func::ReturnOp>(op))
      for (OpOperand &operand : op->getOpOperands())
        route(operand, returnsOnAccelerator(op->getParentOfType<func::FuncOp>(),
                                            operand.getOperandNumber()));
    auto call = dyn_cast<func::CallOp>(op);
    if (!call)
      return;
    // A function has one body for all its callers.
    auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
    for (auto [operand, argument] :
         llvm::zip(op->getOpOperands(), callee.getArguments()))
      routeTo(operand, argument);
    for (OpResult result : op->getResults())
      if (returnsOnAccelerator(callee, result.getResultNumber()))
        onAccelerator.insert(result);
  });
}

void Residence::describe(func::FuncOp function) const {
  SmallVector<int8_t> list;
  auto add = [&](bool isOnAccelerator, Attribute stated) {
    using enum runtime::Residence;
    list.push_back(int8_t(!isOnAccelerator                          ? Host
                          : isAccelerator(DeviceAttr::read(stated)) ? Gpu
                                                                    : Staged));
  };
  for (BlockArgument argument : function.getArguments())
    add(onAccelerator.contains(argument),
        function.getArgAttr(argument.getArgNumber(), kDeviceAttr));
  for (unsigned index = 0; index < function.getNumResults(); ++index)
    if (!function.getResultAttr(index, kMutatesAttr))
      add(returnsOnAccelerator(function, index),
          function.getResultAttr(index, kDeviceAttr));
  function->setAttr(kResidenceAttr,
                    Builder(function).getDenseI8ArrayAttr(list));
}

} // namespace tenon::fusion
