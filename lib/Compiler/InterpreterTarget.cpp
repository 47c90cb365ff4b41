#include "BuiltinTargets.h"
#include "Signature.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "tenon/Compiler/Artifact.h"
#include "tenon/Compiler/Pipelines.h"
#include "tenon/Compiler/Source.h"
#include "tenon/Interpreter/Interpreter.h"
#include "tenon/Transforms/Passes.h"

using namespace mlir;

namespace tenon {

/// On failure it emits an error and returns null.
static OwningOpRef<ModuleOp> copyToContext(ModuleOp module,
                                           MLIRContext &context) {
  std::string bytes;
  llvm::raw_string_ostream out(bytes);
  if (failed(writeBytecodeToFile(module, out)))
    return nullptr;
  auto buffer = prepareSource(llvm::MemoryBuffer::getMemBuffer(bytes));
  if (!buffer)
    return module.emitError(toString(buffer.takeError())), nullptr;
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(*buffer), {});
  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  OwningOpRef<ModuleOp> copy = parseSourceFile<ModuleOp>(sources, &context);
  if (!copy)
    module.emitError("the interpreter cannot read this module");
  return copy;
}

namespace {
struct InterpreterTarget : Target {
  StringRef getName() const override { return "interpreter"; }
  void buildPipeline(OpPassManager &passes,
                     const CompileOptions &) const override {
    passes.addPass(createVerifyDevicesPass());
  }

  std::unique_ptr<LoadedModule>
  load(ModuleOp module, const CompileOptions &options) const override {
    std::vector<runtime::Signature> signatures;
    if (failed(getSignatures(module, signatures)) ||
        failed(runPipeline(module, *this, options)))
      return nullptr;
    auto created = interpreter::create(
        [&](MLIRContext &context) { return copyToContext(module, context); });
    return created ? LoadedModule::of(std::move(created), std::move(signatures))
                   : nullptr;
  }
};
} // namespace

void registerInterpreterTarget() {
  registerTarget(std::make_unique<InterpreterTarget>());
}

} // namespace tenon
