#include "Object.h"

#include "mlir/Dialect/ArmNeon/ArmNeonDialect.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Pass/PassManager.h"
#include "tenon/Codegen/Passes.h"
#include "tenon/Codegen/Stage.h"
#include "tenon/Compiler/Passes.h"
#include "tenon/Dialect/Dialect.h"
#include "tenon/Runtime/Function.h"
#include "tenon/Support/PassInput.h"
#include "tenon/Target/CPU/Machine.h"
#include "tenon/Target/CPU/Passes.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_EVALUATEFROZENPASS
#include "tenon/Compiler/Passes.h.inc"

/// Upstream's tools read bytecode into buffers that are aligned no further.
static constexpr size_t kResourceAlignment = 16;

/// Adds a global to `symbols`, and gives its elements as a buffer at `b`. With
/// no `value`, it is external.
static Value defineGlobal(ImplicitLocOpBuilder &b, SymbolTable &symbols,
                          const Twine &name, MemRefType type,
                          Attribute value = {}) {
  OpBuilder detached(b.getContext());
  auto global = memref::GlobalOp::create(
      detached, b.getLoc(), name.str(),
      value ? b.getStringAttr("private") : nullptr, type, value,
      /*constant=*/bool(value),
      value ? b.getI64IntegerAttr(kBufferAlignment) : nullptr);
  symbols.insert(global);
  Value address = memref::GetGlobalOp::create(b, type, global.getSymName());
  return memref::ReinterpretCastOp::create(
      b, getBufferType(type.getElementType()), address, b.getIndexAttr(0),
      OpFoldResult(Index(type.getNumElements()).get(b)),
      OpFoldResult(b.getIndexAttr(1)));
}

static MemRefType getStaticType(kernel::BufferOp buffer) {
  return buffer.getType().clone(buffer.getStaticCount());
}

/// Whether it has an op that only the processor that it is scheduled for runs.
static bool needsItsProcessor(kernel::FuncOp kernel, bool runsHere) {
  auto visit = [&](Operation *op) {
    bool isInstruction = isa<LLVM::CallIntrinsicOp>(op) ||
                         isa<arm_neon::ArmNeonDialect>(op->getDialect());
    return isa<kernel::CallOp>(op) || (isInstruction && !runsHere)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return kernel.walk(visit).wasInterrupted();
}

namespace {
/// The frozen kernels of one function that need no argument.
class Evaluator {
public:
  Evaluator(SymbolTable &symbols, func::FuncOp function, bool runsHere);
  bool isEmpty() const { return launches.empty(); }
  /// Returns whether all their checks held.
  FailureOr<bool> run(StringRef cpu);
  void replaceResults();

private:
  ArrayRef<char> getConstantBytes(Value buffer);
  void buildModule(ModuleOp module, SmallVectorImpl<std::string> &names,
                   SmallVectorImpl<const char *> &addresses);

  SymbolTable &symbols;
  SmallVector<kernel::LaunchOp> launches;
  llvm::MapVector<kernel::BufferOp, AsmResourceBlob> results;
};
} // namespace

/// Nothing, unless `buffer` is a global that stores each of its elements.
ArrayRef<char> Evaluator::getConstantBytes(Value buffer) {
  auto use = kernel::getRootBuffer(buffer).getDefiningOp<memref::GetGlobalOp>();
  if (!use)
    return {};
  Attribute value =
      symbols.lookup<memref::GlobalOp>(use.getName()).getConstantInitValue();
  if (auto resource = dyn_cast_if_present<DenseResourceElementsAttr>(value))
    return resource.getData();
  auto dense = dyn_cast_if_present<DenseElementsAttr>(value);
  return dense && (!dense.isSplat() || dense.size() == 1) ? dense.getRawData()
                                                          : ArrayRef<char>();
}

Evaluator::Evaluator(SymbolTable &symbols, func::FuncOp function, bool runsHere)
    : symbols(symbols) {
  // A buffer's first launch writes it.
  DenseSet<Value> writtenInCalls;
  for (auto launch : function.front().getOps<kernel::LaunchOp>()) {
    auto callee = symbols.lookup<kernel::FuncOp>(launch.getCallee());
    auto isKnown = [&](Value operand) {
      auto buffer = operand.getDefiningOp<kernel::BufferOp>();
      return buffer ? buffer.getFrozen() && !writtenInCalls.contains(operand)
                    : !getConstantBytes(operand).empty();
    };
    // A table that is made from nothing would only enlarge the file.
    auto hasContents = [&](Value operand) {
      auto buffer = operand.getDefiningOp<kernel::BufferOp>();
      return !buffer || results.contains(buffer);
    };
    bool canRun = callee.getFrozen() &&
                  llvm::any_of(launch.getOperands(), hasContents) &&
                  llvm::all_of(launch.getOperands(), isKnown) &&
                  !needsItsProcessor(callee, runsHere);
    if (canRun)
      launches.push_back(launch);
    for (Value operand : launch.getOperands()) {
      auto buffer = operand.getDefiningOp<kernel::BufferOp>();
      if (buffer && canRun)
        results.try_emplace(buffer);
      else if (buffer && !results.contains(buffer))
        writtenInCalls.insert(operand);
    }
  }
}

/// The module's `main` has the launches. Each of their buffers is an external
/// global, so no weight is copied.
void Evaluator::buildModule(ModuleOp module,
                            SmallVectorImpl<std::string> &names,
                            SmallVectorImpl<const char *> &addresses) {
  SymbolTable inside(module);
  ImplicitLocOpBuilder b(module.getLoc(), module.getContext());
  auto main = func::FuncOp::create(b, "main", b.getFunctionType({}, {}));
  inside.insert(main);
  b.setInsertionPointToStart(main.addEntryBlock());
  IRMapping buffers;
  for (kernel::LaunchOp launch : launches) {
    if (!inside.lookup(launch.getCallee()))
      inside.insert(symbols.lookup(launch.getCallee())->clone());
    for (Value operand : launch.getOperands()) {
      if (buffers.contains(operand))
        continue;
      auto result = operand.getDefiningOp<kernel::BufferOp>();
      ArrayRef<char> bytes =
          result ? results[result].getData() : getConstantBytes(operand);
      Type element = getElementTypeOrSelf(operand);
      names.push_back("buffer_" + std::to_string(names.size()));
      addresses.push_back(bytes.data());
      buffers.map(operand,
                  defineGlobal(b, inside, names.back(),
                               MemRefType::get(int64_t(bytes.size()) /
                                                   getByteSize(element),
                                               element)));
    }
    b.clone(*launch, buffers);
  }
  func::ReturnOp::create(b);
}

FailureOr<bool> Evaluator::run(StringRef cpu) {
  Location loc = launches.front().getLoc();
  for (auto &[buffer, blob] : results) {
    size_t bytes = getStaticType(buffer).getNumElements() *
                   getByteSize(getElementTypeOrSelf(buffer.getType()));
    // Bytes that no kernel writes must not differ between two compilations.
    void *zeros = std::calloc(std::max<size_t>(bytes, 1), 1);
    if (!zeros)
      return emitError(loc, "there is no memory for the packed weights");
    blob = UnmanagedAsmResourceBlob::allocateWithAlign(
        {static_cast<char *>(zeros), bytes}, kResourceAlignment,
        [](void *data, size_t, size_t) { std::free(data); });
  }
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  SmallVector<std::string> names;
  SmallVector<const char *> addresses;
  buildModule(*module, names, addresses);
  PassManager passes(loc.getContext());
  passes.addPass(createCPUExpandMathPass());
  passes.addPass(createCPUToLLVMPass());
  if (failed(passes.run(*module)))
    return failure();

  SmallVector<Provided> provided;
  for (auto [name, address] : llvm::zip(names, addresses))
    provided.emplace_back(name, const_cast<char *>(address));
  Objects objects;
  std::unique_ptr<llvm::orc::LLJIT> jit;
  llvm::orc::ExecutorAddr entry;
  if (failed(
          report(*module,
                 emitObjects(*module, {.cpu = cpu.str()}).moveInto(objects))) ||
      failed(
          report(*module, loadWithRuntime(objects, provided).moveInto(jit))) ||
      failed(report(*module,
                    jit->lookup(std::string(runtime::kEntryPrefix) + "main")
                        .moveInto(entry))))
    return failure();
  return !runtime::Function({}, entry.toPtr<runtime::EntryPoint>())
              .call({}, {});
}

void Evaluator::replaceResults() {
  for (kernel::LaunchOp launch : launches)
    launch.erase();
  for (auto &[key, blob] : results) {
    kernel::BufferOp buffer = key;
    if (!buffer->use_empty()) {
      ImplicitLocOpBuilder b(buffer.getLoc(), buffer);
      MemRefType type = getStaticType(buffer);
      buffer.replaceAllUsesWith(defineGlobal(
          b, symbols, "evaluated", type,
          DenseResourceElementsAttr::get(
              RankedTensorType::get(type.getShape(), type.getElementType()),
              kEvaluatedPrefix, std::move(blob))));
    }
    buffer.erase();
  }
}

/// Erases the kernels and the globals that only the evaluated launches used.
static void eraseUnused(ModuleOp module) {
  DenseSet<StringRef> used;
  module.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (isa<memref::ReinterpretCastOp, memref::GetGlobalOp>(op) &&
        op->use_empty())
      op->erase();
    else if (auto use = dyn_cast<memref::GetGlobalOp>(op))
      used.insert(use.getName());
    else if (auto launch = dyn_cast<kernel::LaunchOp>(op))
      used.insert(launch.getCallee());
  });
  for (Operation &op : llvm::make_early_inc_range(*module.getBody())) {
    auto kernel = dyn_cast<kernel::FuncOp>(op);
    if ((isa<memref::GlobalOp>(op) || (kernel && kernel.getFrozen())) &&
        !used.contains(SymbolTable::getSymbolName(&op)))
      op.erase();
  }
}

namespace {
struct EvaluateFrozenPass : impl::EvaluateFrozenPassBase<EvaluateFrozenPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto isUnscheduled = [](Operation *op) {
      auto kernel = dyn_cast<kernel::FuncOp>(op);
      return kernel && !kernel.isScheduled();
    };
    if (failed(requireOutlined(*this, module)) ||
        failed(requireEarlierPass(*this, module, "tenon-cpu-schedule",
                                  isUnscheduled)))
      return signalPassFailure();
    if (module->hasAttr(kAcceleratorAttr))
      return;
    SymbolTable symbols(module);
    bool hasChanged = false,
         runsHere = !llvm::errorToBool(cpu::checkRunsHere(cpu, triple));
    for (auto function : llvm::to_vector(module.getOps<func::FuncOp>())) {
      if (function.isExternal())
        continue;
      Evaluator evaluator(symbols, function, runsHere);
      if (evaluator.isEmpty())
        continue;
      FailureOr<bool> holds = evaluator.run(runsHere ? cpu.getValue() : "host");
      if (failed(holds))
        return signalPassFailure();
      if (*holds)
        evaluator.replaceResults();
      hasChanged |= *holds;
    }
    if (hasChanged)
      eraseUnused(module);
  }
};
} // namespace

} // namespace tenon
