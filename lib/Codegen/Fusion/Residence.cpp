#include "Residence.h"

#include "Tracer.h"

#include "tenon/Analysis/Placement.h"
#include "tenon/Codegen/Kernel.h"
#include "tenon/Runtime/ABI.h"

using namespace mlir;

namespace tenon::fusion {

static bool isGpu(DeviceAttr device) {
  return device && device.getKind() != "cpu";
}

/// All results of a lowered op are on one device.
static DeviceAttr getAnnotation(Operation *op) {
  Attribute annotation = op->getDiscardableAttr(kDeviceAttr);
  if (auto several = dyn_cast_if_present<ArrayAttr>(annotation))
    annotation = several.empty() ? Attribute() : several[0];
  return DeviceAttr::read(annotation);
}

Residence::Node Residence::getResult(func::FuncOp function,
                                     unsigned index) const {
  if (auto target =
          function.getResultAttrOfType<IntegerAttr>(index, kMutatesAttr))
    return function.getArgument(target.getInt()).getAsOpaquePointer();
  Operation *exit = firstReturns.lookup(function);
  return exit ? &exit->getOpOperand(index) : nullptr;
}

void Residence::connect(OpOperand &operand, Node receiver) {
  receivers[&operand] = receiver;
  successors[operand.get().getAsOpaquePointer()].push_back(receiver);
}

void Residence::addComputation(Operation *op) {
  SmallVector<Value> inputs;
  op->walk([&](Operation *inner) {
    for (Value operand : inner->getOperands())
      if (isShaped(operand) && !operand.getDefiningOp<tensor::EmptyOp>() &&
          !op->isAncestor(operand.getParentBlock()->getParentOp()))
        inputs.push_back(operand);
  });
  DeviceAttr device = getAnnotation(op);
  for (Value result : llvm::make_filter_range(op->getResults(), isShaped)) {
    if (offloads || (device ? isGpu(device) : inputs.empty()))
      onGpu.insert(result.getAsOpaquePointer());
    else if (!device)
      for (Value input : inputs)
        successors[input.getAsOpaquePointer()].push_back(
            result.getAsOpaquePointer());
  }
}

void Residence::addFunction(func::FuncOp function, SymbolTable &symbols) {
  for (BlockArgument argument : function.getArguments()) {
    DeviceAttr stated = getStatedDevice(argument);
    if (function.isPublic() && isShaped(argument) &&
        (offloads || !stated || isGpu(stated)))
      onGpu.insert(argument.getAsOpaquePointer());
  }
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (Tracer::canTrace(op) || isa<arith::ConstantOp>(op)) {
      addComputation(op);
      return WalkResult::skip();
    }
    forEachEdge(op, [&](OpOperand &operand, Value receiver) {
      connect(operand, receiver.getAsOpaquePointer());
    });
    if (auto call = dyn_cast<func::CallOp>(op)) {
      auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
      for (auto [operand, argument] :
           llvm::zip(op->getOpOperands(), callee.getArguments()))
        connect(operand, argument.getAsOpaquePointer());
      for (OpResult result : op->getResults())
        successors[getResult(callee, result.getResultNumber())].push_back(
            result.getAsOpaquePointer());
    } else if (isa<func::ReturnOp>(op)) {
      for (OpOperand &operand : op->getOpOperands()) {
        unsigned index = operand.getOperandNumber();
        // An argument that is written to stays where it is.
        if (function.getResultAttr(index, kMutatesAttr))
          receivers[&operand] = getResult(function, index);
        else
          connect(operand, getResult(function, index));
      }
    }
    return WalkResult::advance();
  });
}

LogicalResult Residence::analyze(ModuleOp module) {
  DeviceAttr named;
  auto note = [&](DeviceAttr device, Location loc) -> LogicalResult {
    if (isGpu(device) && named && !maySameDevice(named, device))
      return emitError(loc)
             << "the target lacks the device " << device.str()
             << "; a program has one GPU, and this one has " << named.str();
    if (isGpu(device) && (!named || device.getIndex()))
      named = device;
    return success();
  };
  WalkResult scan =
      module.walk<WalkOrder::PreOrder>([&](Operation *op) -> WalkResult {
        if (isa<func::ReturnOp>(op))
          firstReturns.try_emplace(op->getParentOp(), op);
        if (auto function = dyn_cast<func::FuncOp>(op))
          for (BlockArgument argument : function.getArguments())
            if (failed(note(getStatedDevice(argument), argument.getLoc())))
              return failure();
        return note(getAnnotation(op), op->getLoc());
      });
  if (scan.wasInterrupted())
    return failure();
  analyzed = true;
  offloads = !named;
  if (std::optional<unsigned> index = named ? named.getIndex() : std::nullopt)
    module->setAttr(kGpuIndexAttr, Builder(module).getI64IntegerAttr(*index));

  SymbolTable symbols(module);
  for (auto function : module.getOps<func::FuncOp>())
    addFunction(function, symbols);
  for (size_t index = 0; index < onGpu.size(); ++index)
    onGpu.insert_range(successors.lookup(onGpu[index]));
  return success();
}

void Residence::describe(func::FuncOp function) const {
  if (!analyzed || !function.isPublic())
    return;
  SmallVector<int8_t> list;
  auto add = [&](Node node, Attribute stated) {
    using enum runtime::Residence;
    list.push_back(int8_t(!contains(node)                   ? Host
                          : isGpu(DeviceAttr::read(stated)) ? Gpu
                                                            : Staged));
  };
  for (BlockArgument argument : function.getArguments())
    add(argument.getAsOpaquePointer(),
        function.getArgAttr(argument.getArgNumber(), kDeviceAttr));
  for (unsigned index = 0; index < function.getNumResults(); ++index)
    if (!function.getResultAttr(index, kMutatesAttr))
      add(getResult(function, index),
          function.getResultAttr(index, kDeviceAttr));
  function->setAttr(kResidenceAttr,
                    Builder(function).getDenseI8ArrayAttr(list));
}

} // namespace tenon::fusion
