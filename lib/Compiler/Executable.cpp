#include "tenon/Compiler/Executable.h"

#include "Object.h"
#include "Signature.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "tenon/Codegen/Kernel.h"
#include "tenon/Target/CPU/Machine.h"
#include "tenon/Target/CPU/Passes.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

using namespace mlir;
namespace orc = llvm::orc;

namespace tenon {

Executable::Executable() = default;
Executable::~Executable() = default;

const runtime::Function *Executable::lookup(StringRef name) const {
  auto found = llvm::find_if(functions, [&](const runtime::Function &function) {
    return function.getSignature().name == name;
  });
  return found == functions.end() ? nullptr : &*found;
}

static llvm::Expected<std::unique_ptr<orc::LLJIT>> load(ModuleOp module,
                                                        StringRef cpu) {
  auto objects = emitObjects(module, cpu);
  if (!objects)
    return objects.takeError();
  auto jit =
      orc::LLJITBuilder().setPlatformSetUp(orc::setUpInactivePlatform).create();
  if (!jit)
    return jit.takeError();

  orc::SymbolMap symbols;
  auto provide = [&](StringRef name, auto *address) {
    symbols[(*jit)->mangleAndIntern(name)] = {
        orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
  };
  provide("tenonFail", tenonFail);
  provide("tenonParallelFor", tenonParallelFor);
  provide("tenonScratch", tenonScratch);
  provide("tenonRetain", tenonRetain);
  provide("tenonCheckStack", tenonCheckStack);
  provide("_mlir_memref_to_llvm_alloc", _mlir_memref_to_llvm_alloc);
  provide("_mlir_memref_to_llvm_free", _mlir_memref_to_llvm_free);
  orc::JITDylib &library = (*jit)->getMainJITDylib();
  library.addToLinkOrder(*(*jit)->getProcessSymbolsJITDylib());
  if (llvm::Error error =
          library.define(orc::absoluteSymbols(std::move(symbols))))
    return error;
  for (std::unique_ptr<llvm::MemoryBuffer> &object : *objects)
    if (llvm::Error error = (*jit)->addObjectFile(std::move(object)))
      return error;
  return jit;
}

std::unique_ptr<Executable> Executable::compile(ModuleOp source,
                                                const CompileOptions &options) {
  auto fail = [&](const Twine &message) {
    emitError(UnknownLoc::get(source.getContext()), message);
    return nullptr;
  };
  if (options.target != "cpu")
    return fail("unknown target '" + options.target +
                "'; the one target is 'cpu'");
  if (llvm::Error error = cpu::checkRunsHere(options.cpu))
    return fail(toString(std::move(error)));
  if (failed(verify(source)))
    return nullptr;
  std::vector<runtime::Signature> signatures;
  for (auto function : source.getOps<func::FuncOp>()) {
    if (!function.isPublic())
      continue;
    FailureOr<runtime::Signature> signature = getSignature(function);
    if (failed(signature))
      return nullptr;
    signatures.push_back(std::move(*signature));
  }

  OwningOpRef<ModuleOp> module = source.clone();
  PassManager passes(source.getContext());
  buildToLLVMPipeline(passes, options);
  if (failed(passes.run(*module)))
    return nullptr;
  auto jit = load(*module, options.cpu);
  if (!jit)
    return fail(toString(jit.takeError()));

  std::unique_ptr<Executable> executable(new Executable);
  SymbolTable symbols(*module);
  for (runtime::Signature &signature : signatures) {
    Operation *function = symbols.lookup(kHostPrefix.str() + signature.name);
    if (auto bytes = function->getAttrOfType<IntegerAttr>(kFrozenBytesAttr))
      signature.frozenBytes = bytes.getInt();
    auto entry = (*jit)->lookup(runtime::kEntryPrefix + signature.name);
    if (!entry)
      return fail(toString(entry.takeError()));
    executable->functions.emplace_back(std::move(signature),
                                       entry->toPtr<runtime::EntryPoint>());
  }
  executable->jit = std::move(*jit);
  return executable;
}

} // namespace tenon
