#include "Object.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "tenon/Runtime/ABI.h"
#include "tenon/Support/NativeCode.h"
#include "tenon/Target/CPU/Machine.h"
#include "tenon/Target/CPU/Passes.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/ExecutionEngine/Orc/CompileUtils.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Threading.h"

#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/SplitModule.h"

#include <future>

using namespace llvm;

namespace tenon {

/// The code is tiled and vectorized already. What is left is to dissolve memref
/// descriptors and to hoist what loops do not change.
static constexpr StringLiteral kPasses =
    "always-inline,function(early-cse,instsimplify,simplifycfg,adce),"
    "deadargelim,"
    "function(instcombine<no-verify-fixpoint>,loop-mssa(loop-rotate,licm),"
    "early-cse,"
    "simplifycfg),globaldce";

static constexpr StringLiteral kSerialPasses =
    "loop-mssa(simple-loop-unswitch,licm,indvars),simplifycfg,loop-vectorize,"
    "instcombine<no-verify-fixpoint>";

/// So many instructions take far longer to compile than a thread to start.
static constexpr unsigned kMinInstructionsPerThread = 1000;
static constexpr unsigned kMaxThreads = 8;

/// The other functions only compute sizes and launch kernels.
static bool isKernel(const GlobalValue *value) {
  return isa<Function>(value) && !value->getName().starts_with(kHostPrefix) &&
         !value->getName().starts_with(runtime::kEntryPrefix);
}

/// A scatter is scalar code, whose inner loop often walks through whole rows.
static Error vectorizeSerialLoops(Module &module, TargetMachine &target) {
  auto isVector = [](const Instruction &each) {
    return each.getType()->isVectorTy();
  };
  for (Function &function : module)
    if (isKernel(&function) && !function.isDeclaration() &&
        none_of(instructions(function), isVector))
      if (Error error = runPasses(function, target, kSerialPasses))
        return error;
  return Error::success();
}

/// LLVM 22's x86 back end folds a truncation into a masked store, and then
/// turns a store with one constant lane into a scalar store of the element
/// before the truncation, which overwrites its neighbours. Masks become
/// constant as late as the passes above, so the scalar store is made here.
static void scalarizeOneLaneStores(Function &function) {
  for (Instruction &each : make_early_inc_range(instructions(function))) {
    auto *store = dyn_cast<IntrinsicInst>(&each);
    if (!store || store->getIntrinsicID() != Intrinsic::masked_store)
      continue;
    Value *vector = store->getArgOperand(0), *mask = store->getArgOperand(2);
    if (!isa<Constant>(mask))
      continue;
    SmallVector<unsigned> lanes;
    auto *type = cast<FixedVectorType>(vector->getType());
    for (unsigned lane = 0; lane < type->getNumElements(); ++lane)
      if (cast<Constant>(mask)->getAggregateElement(lane)->isOneValue())
        lanes.push_back(lane);
    if (lanes.size() != 1)
      continue;
    IRBuilder<> b(store);
    b.CreateAlignedStore(b.CreateExtractElement(vector, lanes[0]),
                         b.CreateConstGEP1_64(type->getElementType(),
                                              store->getArgOperand(1),
                                              lanes[0]),
                         Align(1));
    store->eraseFromParent();
  }
}

static Expected<std::unique_ptr<MemoryBuffer>>
compile(Module &module, StringRef cpu, CodeGenOptLevel level) {
  auto target = cpu::createTargetMachine(cpu, module.getTargetTriple().str());
  if (!target)
    return target.takeError();
  (*target)->setOptLevel(level);
  return orc::SimpleCompiler(**target)(module);
}

/// On threads that end with it, since a pool would not survive a fork. Each has
/// a context of its own, which its part reaches as bitcode.
static Expected<Objects> compileKernels(Module &kernels, StringRef cpu) {
  unsigned most =
      std::min(hardware_concurrency().compute_thread_count(), kMaxThreads);
  unsigned count = std::clamp(
      kernels.getInstructionCount() / kMinInstructionsPerThread, 1U, most);
  std::vector<std::future<Expected<std::unique_ptr<MemoryBuffer>>>> jobs;
  auto start = [&](std::unique_ptr<Module> part) {
    std::string bitcode;
    raw_string_ostream out(bitcode);
    WriteBitcodeToFile(*part, out);
    jobs.push_back(std::async(std::launch::async, [cpu, bitcode] {
      LLVMContext context;
      return compile(*cantFail(parseBitcodeFile({bitcode, ""}, context)), cpu,
                     CodeGenOptLevel::Default);
    }));
  };
  if (count == 1)
    jobs.push_back(std::async(std::launch::deferred, [&] {
      return compile(kernels, cpu, CodeGenOptLevel::Default);
    }));
  else
    SplitModule(kernels, count, start, /*PreserveLocals=*/false,
                /*RoundRobin=*/true);
  Objects objects;
  Error errors = Error::success();
  for (auto &job : jobs)
    errors = joinErrors(std::move(errors),
                        job.get().moveInto(objects.emplace_back()));
  if (errors)
    return errors;
  return objects;
}

Expected<Objects> emitObjects(mlir::ModuleOp source,
                              const CompileOptions &options) {
  StringRef cpu = options.cpu;
  auto target = cpu::createTargetMachine(cpu, options.triple);
  if (!target)
    return target.takeError();
  auto weights = extractWeights(source, (*target)->getTargetTriple(),
                                options.symbolSuffix);
  if (!weights)
    return weights.takeError();
  LLVMContext context;
  context.setDiscardValueNames(true);
  std::unique_ptr<Module> module =
      mlir::translateModuleToLLVMIR(source, context);
  if (!module)
    return createStringError("the module cannot be translated to LLVM IR");
  module->setTargetTriple((*target)->getTargetTriple());
  module->setDataLayout((*target)->createDataLayout());
  for (Function &function : *module)
    function.setDoesNotThrow();
  if (Error error = runPasses(*module, **target, kPasses))
    return error;
  if (Error error = vectorizeSerialLoops(*module, **target))
    return error;
  for_each(*module, scalarizeOneLaneStores);
  // Host code is one long run of calls, on which LLVM's best register allocator
  // takes quadratic time and gains nothing.
  for (GlobalValue &value : module->global_values()) {
    if (!value.isDeclaration() || isa<GlobalVariable>(value))
      value.setName(value.getName().str() + options.symbolSuffix);
    if (!value.hasLocalLinkage())
      continue;
    value.setLinkage(GlobalValue::ExternalLinkage);
    // The two objects may be loaded more than 2 GiB apart.
    value.setDSOLocal(false);
  }
  ValueToValueMapTy clones;
  std::unique_ptr<Module> kernels = CloneModule(*module, clones, isKernel);
  for (Function &function : *module)
    if (isKernel(&function))
      function.deleteBody();

  Expected<Objects> objects = compileKernels(*kernels, cpu);
  if (!objects)
    return objects;
  if (Error error = compile(*module, cpu, CodeGenOptLevel::None)
                        .moveInto(objects->emplace_back()))
    return error;
  if (*weights)
    objects->push_back(std::move(*weights));
  return objects;
}

Expected<std::unique_ptr<orc::LLJIT>>
loadWithRuntime(Objects &objects, SmallVector<Provided> provided) {
#define TENON_PROVIDE(name) {#name, name},
  provided.append({TENON_RUNTIME_FUNCTIONS(TENON_PROVIDE)});
#undef TENON_PROVIDE
  return loadObjects(objects, provided);
}

} // namespace tenon
