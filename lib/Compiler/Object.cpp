#include "Object.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "tenon/Target/CPU/Machine.h"
#include "llvm/ExecutionEngine/Orc/CompileUtils.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Target/TargetMachine.h"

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

static Error optimize(Module &module, TargetMachine &target) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  PassBuilder builder(&target);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  ModulePassManager passes;
  if (Error error = builder.parsePassPipeline(passes, kPasses))
    return error;
  passes.run(module, modules);
  return Error::success();
}

Expected<std::unique_ptr<MemoryBuffer>> emitObject(mlir::ModuleOp source,
                                                   StringRef cpu) {
  auto target = cpu::createTargetMachine(cpu);
  if (!target)
    return target.takeError();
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
  if (Error error = optimize(*module, **target))
    return error;
  return orc::SimpleCompiler(**target)(*module);
}

} // namespace tenon
