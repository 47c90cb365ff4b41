#include "Object.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "tenon/Runtime/ABI.h"
#include "tenon/Support/NativeCode.h"
#include "tenon/Target/CPU/Machine.h"
#include "tenon/Target/CPU/Passes.h"
#include "llvm/ExecutionEngine/Orc/CompileUtils.h"
#include "llvm/IR/Module.h"

#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/Cloning.h"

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

/// The functions that only compute sizes and launch kernels.
static bool isHostCode(const GlobalValue *value) {
  return value->getName().starts_with(kHostPrefix) ||
         value->getName().starts_with(runtime::kEntryPrefix);
}

Expected<Objects> emitObjects(mlir::ModuleOp source, StringRef cpu) {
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
  if (Error error = runPasses(*module, **target, kPasses))
    return error;
  // Host code is one long run of calls, on which LLVM's best register allocator
  // takes quadratic time and gains nothing.
  for (GlobalValue &value : module->global_values()) {
    if (!value.hasLocalLinkage())
      continue;
    value.setLinkage(GlobalValue::ExternalLinkage);
    // The two objects may be loaded more than 2 GiB apart.
    value.setDSOLocal(false);
  }
  ValueToValueMapTy clones;
  std::unique_ptr<Module> host = CloneModule(*module, clones, isHostCode);
  for (Function &function : *module)
    if (isHostCode(&function))
      function.deleteBody();

  Objects objects;
  for (Module *part : {module.get(), host.get()}) {
    (*target)->setOptLevel(part == host.get() ? CodeGenOptLevel::None
                                              : CodeGenOptLevel::Default);
    auto object = orc::SimpleCompiler(**target)(*part);
    if (!object)
      return object.takeError();
    objects.push_back(std::move(*object));
  }
  return objects;
}

} // namespace tenon
