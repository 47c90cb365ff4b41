#include "tenon/Compiler/Executable.h"

#include "mlir/IR/Verifier.h"
#include "tenon/Compiler/Artifact.h"
#include "tenon/Target/CPU/Processor.h"

using namespace mlir;

namespace tenon {

const runtime::Function *Executable::lookup(StringRef name) const {
  for (const runtime::Function &function : getFunctions())
    if (function.getSignature().name == name)
      return &function;
  return nullptr;
}

void Executable::trim() const {
  loaded->trim();
  runtime::trim();
}

std::unique_ptr<Executable> Executable::compile(ModuleOp module,
                                                const CompileOptions &options) {
  const Target *target = findTarget(module, options);
  if (!target || failed(verify(module)))
    return nullptr;
  if (!options.triple.empty() &&
      failed(report(module, cpu::checkRunsHere("host", options.triple))))
    return nullptr;
  std::unique_ptr<LoadedModule> loaded = target->load(module, options);
  return loaded ? std::make_unique<Executable>(std::move(loaded)) : nullptr;
}

} // namespace tenon
