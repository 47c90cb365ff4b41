#include "tenon/Support/NativeCode.h"

#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"

using namespace llvm;

namespace tenon {

Error initializeNativeTarget() {
  static const bool missing =
      InitializeNativeTarget() || InitializeNativeTargetAsmPrinter();
  return missing ? createStringError("LLVM has no back end for this machine")
                 : Error::success();
}

Error runPasses(Module &module, TargetMachine &target, StringRef pipeline) {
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
  if (Error error = builder.parsePassPipeline(passes, pipeline))
    return error;
  passes.run(module, modules);
  return Error::success();
}

Expected<std::unique_ptr<orc::LLJIT>>
loadObjects(MutableArrayRef<std::unique_ptr<MemoryBuffer>> objects,
            ArrayRef<Provided> provided) {
  if (Error error = initializeNativeTarget())
    return error;
  auto jit =
      orc::LLJITBuilder().setPlatformSetUp(orc::setUpInactivePlatform).create();
  if (!jit)
    return jit.takeError();
  orc::SymbolMap symbols;
  for (auto [name, address] : provided)
    symbols[(*jit)->mangleAndIntern(name)] = {
        orc::ExecutorAddr::fromPtr(address), JITSymbolFlags::Exported};
  orc::JITDylib &library = (*jit)->getMainJITDylib();
  library.addToLinkOrder(*(*jit)->getProcessSymbolsJITDylib());
  if (Error error = library.define(orc::absoluteSymbols(std::move(symbols))))
    return error;
  for (std::unique_ptr<MemoryBuffer> &object : objects)
    if (Error error = (*jit)->addObjectFile(std::move(object)))
      return error;
  return jit;
}

} // namespace tenon
