#include "Residence.h"

#include "../PassInput.h"

#include "tenon/Analysis/Placement.h"
#include "tenon/Codegen/Stage.h"
#include "tenon/Runtime/ABI.h"

using namespace mlir;

namespace tenon::fusion {

static bool isAccelerator(DeviceAttr device) {
  return device && !device.isCpu();
}

/// The accelerators that the module names, in order.
static llvm::SetVector<DeviceAttr> findNamedAccelerators(ModuleOp module) {
  llvm::SetVector<DeviceAttr> named;
  auto note = [&](DeviceAttr device) {
    if (isAccelerator(device))
      named.insert(device);
  };
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto function = dyn_cast<func::FuncOp>(op))
      for (BlockArgument argument : function.getArguments())
        note(getStatedDevice(argument));
    note(getLoweredDevice(op));
  });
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
  const CostModel *costs = findCostModel(module, accelerator);
  if (!costs)
    return failure();
  Builder b(module);
  llvm::SetVector<DeviceAttr> named = findNamedAccelerators(module);
  DenseMap<DeviceAttr, StringAttr> names;
  SmallVector<int64_t> indices;
  for (DeviceAttr device : named) {
    std::optional<unsigned> index = device.getIndex();
    if (!index)
      continue;
    StringAttr name =
        indices.empty()
            ? accelerator
            : b.getStringAttr(accelerator.strref() + ":" + Twine(*index));
    names[device] = name;
    residence.indices[name] = indices.emplace_back(*index);
  }
  module->setAttr(kAcceleratorAttr, accelerator);
  if (!indices.empty())
    module->setAttr(kDeviceIndexAttr, b.getI64IntegerAttr(indices.front()));
  if (indices.size() > 1)
    module->setAttr(kOtherDevicesAttr,
                    b.getDenseI64ArrayAttr(ArrayRef(indices).drop_front()));

  // A function has one body, so its first instance on an accelerator decides.
  auto place = [&](auto &devices, auto key, const DeviceFact &fact) {
    if (named.empty() || !fact.isCpu())
      devices.try_emplace(
          key, Device{names.lookup_or(fact.device, accelerator), costs});
  };
  Placement placement(module, /*mendsConflicts=*/true);
  for (Instance instance : placement.getInstances()) {
    forEachTensor(instance.function, [&](Value tensor) {
      place(residence.homes, tensor, placement.get(tensor, instance));
    });
    for (auto [index, type] :
         llvm::enumerate(instance.function.getResultTypes()))
      if (isa<ShapedType>(type))
        place(residence.results,
              std::pair(instance.function.getOperation(), unsigned(index)),
              placement.getResult(index, instance));
  }
  residence.routeOperands(module);
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPublic() && !function.isExternal())
      residence.describe(function);
  return residence;
}

Device Residence::get(Operation *op) const {
  for (Value result : op->getResults())
    if (homes.contains(result))
      return get(result);
  return host;
}

Device Residence::getResult(func::FuncOp function, unsigned result) const {
  // An argument that is written to stays where it is.
  if (auto target =
          function.getResultAttrOfType<IntegerAttr>(result, kMutatesAttr))
    return get(function.getArgument(target.getInt()));
  return results.lookup_or({function, result}, host);
}

void Residence::routeOperands(ModuleOp module) {
  SymbolTable symbols(module);
  auto route = [&](OpOperand &operand, Device device) {
    if (device != host)
      destinations.try_emplace(&operand, device);
  };
  auto routeTo = [&](OpOperand &operand, Value receiver) {
    route(operand, get(receiver));
  };
  module.walk([&](Operation *op) {
    forEachEdge(op, routeTo);
    if (isa<func::ReturnOp>(op))
      for (OpOperand &operand : op->getOpOperands())
        route(operand, getResult(op->getParentOfType<func::FuncOp>(),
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
      if (Device device = getResult(callee, result.getResultNumber());
          device != host)
        homes[result] = device;
      else if (callee.isExternal())
        homes.erase(result);
  });
}

void Residence::describe(func::FuncOp function) const {
  SmallVector<int8_t> list;
  SmallVector<int64_t> gpus;
  auto add = [&](Device device, Attribute stated) {
    using enum runtime::Residence;
    gpus.push_back(device == host ? runtime::kFirstGpu
                                  : indices.lookup(device.name));
    list.push_back(int8_t(device == host                            ? Host
                          : isAccelerator(DeviceAttr::read(stated)) ? Gpu
                                                                    : Staged));
  };
  for (BlockArgument argument : function.getArguments())
    add(get(argument),
        function.getArgAttr(argument.getArgNumber(), kDeviceAttr));
  for (unsigned index = 0; index < function.getNumResults(); ++index)
    if (!function.getResultAttr(index, kMutatesAttr))
      add(getResult(function, index),
          function.getResultAttr(index, kDeviceAttr));
  function->setAttr(kResidenceAttr,
                    Builder(function).getDenseI8ArrayAttr(list));
  if (indices.size() > 1)
    function->setAttr(kDeviceIndicesAttr,
                      Builder(function).getDenseI64ArrayAttr(gpus));
}

} // namespace tenon::fusion
