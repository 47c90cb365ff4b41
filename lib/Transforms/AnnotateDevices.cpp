#include "Devices.h"

#include "tenon/Transforms/Passes.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_ANNOTATEDEVICESPASS
#include "tenon/Transforms/Passes.h.inc"

std::unique_ptr<Placement> specializeFunctions(ModuleOp module,
                                               bool mendsConflicts) {
  auto placement = std::make_unique<Placement>(module, mendsConflicts);
  ArrayRef<Instance> instances = placement->getInstances();
  SymbolTable symbols(module);
  DenseSet<Operation *> taken;
  DenseMap<std::pair<Operation *, unsigned>, func::FuncOp> bodies;
  for (auto [function, context] : instances) {
    func::FuncOp body = function;
    if (!taken.insert(function).second) {
      body = function.clone();
      body.setPrivate();
      for (unsigned index = 0; index < body.getNumResults(); ++index)
        body.removeResultAttr(index,
                              StringAttr::get(body.getContext(), kMutatesAttr));
      symbols.insert(body, std::next(function->getIterator()));
    }
    bodies[{function, context}] = body;
  }
  if (taken.size() == instances.size())
    return placement;

  // The analysis reads the old callees, so nothing changes until all are known.
  SmallVector<std::pair<func::CallOp, func::FuncOp>> redirections;
  for (Instance instance : instances) {
    SmallVector<func::CallOp> calls;
    instance.function.walk([&](func::CallOp call) { calls.push_back(call); });
    const func::CallOp *original = calls.begin();
    bodies[{instance.function, instance.context}].walk([&](func::CallOp call) {
      Instance callee = placement->getCallee(*original++, instance);
      if (func::FuncOp body = bodies.lookup({callee.function, callee.context}))
        redirections.emplace_back(call, body);
    });
  }
  for (auto [call, body] : redirections)
    call.setCallee(body.getSymName());
  return std::make_unique<Placement>(module, mendsConflicts);
}

/// A device, or for several results an array with `unit` for those that have
/// none.
static Attribute describeResults(Operation *op,
                                 function_ref<DeviceAttr(Value)> deviceOf) {
  auto devices = llvm::map_to_vector(op->getResults(), deviceOf);
  if (llvm::count(devices, DeviceAttr()) == std::ssize(devices))
    return {};
  if (devices.size() == 1)
    return devices.front();
  Builder b(op);
  return b.getArrayAttr(llvm::map_to_vector(devices, [&](DeviceAttr device) {
    return device ? Attribute(device) : b.getUnitAttr();
  }));
}

void annotateDevices(const Placement &placement) {
  // A function that still has several instances gets what holds for them all.
  llvm::MapVector<func::FuncOp, SmallVector<Instance, 1>> functions;
  for (Instance instance : placement.getInstances())
    functions[instance.function].push_back(instance);
  for (auto &[function, instances] : functions) {
    auto agree = [&](function_ref<DeviceFact(Instance)> factIn) {
      DeviceFact fact;
      for (Instance instance : instances)
        fact = DeviceFact::join(fact, factIn(instance));
      return fact.device;
    };
    function.getBody().walk([&](Operation *op) {
      Attribute annotation = describeResults(op, [&](Value result) {
        return agree(
            [&](Instance instance) { return placement.get(result, instance); });
      });
      if (annotation)
        op->setDiscardableAttr(kDeviceAttr, annotation);
      else
        op->removeDiscardableAttr(kDeviceAttr);
    });
    auto name = StringAttr::get(function.getContext(), kDeviceAttr);
    SmallVector<DictionaryAttr> results;
    function.getAllResultAttrs(results);
    for (auto [index, attributes] : llvm::enumerate(results)) {
      NamedAttrList list(attributes);
      list.erase(name);
      if (DeviceAttr device = agree([&](Instance instance) {
            return placement.getResult(index, instance);
          }))
        list.set(name, device);
      attributes = list.getDictionary(function.getContext());
    }
    function.setAllResultAttrs(results);
  }
}

namespace {
struct AnnotateDevicesPass
    : impl::AnnotateDevicesPassBase<AnnotateDevicesPass> {
  void runOnOperation() override {
    annotateDevices(*specializeFunctions(getOperation()));
  }
};
} // namespace

} // namespace tenon
