#include "tenon/Support/NativeCode.h"

#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"

#include <fstream>
#include <unistd.h>

using namespace llvm;

namespace tenon {

Error initializeNativeTarget() {
  static const bool missing = [] {
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    return InitializeNativeTarget() || InitializeNativeTargetAsmPrinter();
  }();
  return missing ? createStringError("LLVM has no back end for this machine")
                 : Error::success();
}

template <typename Unit>
static Error run(Unit &unit, TargetMachine &target, StringRef pipeline) {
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
  PassManager<Unit> passes;
  if (Error error = builder.parsePassPipeline(passes, pipeline))
    return error;
  passes.run(unit,
             std::get<AnalysisManager<Unit> &>(std::tie(functions, modules)));
  return Error::success();
}

Error runPasses(Module &module, TargetMachine &target, StringRef pipeline) {
  return run(module, target, pipeline);
}

Error runPasses(Function &function, TargetMachine &target, StringRef pipeline) {
  return run(function, target, pipeline);
}

/// Their names and sizes.
static void
listFunctions(MemoryBufferRef bytes,
              SmallVectorImpl<std::pair<std::string, uint64_t>> &functions) {
  auto file = cantFail(object::ObjectFile::createELFObjectFile(bytes));
  for (object::ELFSymbolRef symbol : file->symbols())
    if (symbol.getELFType() == ELF::STT_FUNC &&
        symbol.getBinding() == ELF::STB_GLOBAL)
      functions.emplace_back(cantFail(symbol.getName()), symbol.getSize());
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
  // LLVM calls these for math, and for conversions that have no instruction.
  // A process that loaded Tenon with `dlopen` need not have them in scope.
  for (const char *name : {"libm.so.6", "libgcc_s.so.1"}) {
    auto support = (*jit)->loadPlatformDynamicLibrary(name);
    if (!support)
      return support.takeError();
    library.addToLinkOrder(*support);
  }
  if (Error error = library.define(orc::absoluteSymbols(std::move(symbols))))
    return error;
  SmallVector<std::pair<std::string, uint64_t>> functions;
  for (std::unique_ptr<MemoryBuffer> &object : objects) {
    if (std::getenv("TENON_PERF_MAP"))
      listFunctions(*object, functions);
    if (Error error = (*jit)->addObjectFile(std::move(object)))
      return error;
  }
  // Linux's perf looks here for the names of code that has no file.
  for (const auto &[name, size] : functions) {
    auto address = (*jit)->lookup(name);
    if (!address)
      return address.takeError();
    std::ofstream("/tmp/perf-" + std::to_string(getpid()) + ".map",
                  std::ios::app)
        << std::hex << address->getValue() << ' ' << size << ' ' << name
        << '\n';
  }
  return jit;
}

} // namespace tenon
