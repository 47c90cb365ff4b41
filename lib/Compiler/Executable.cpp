#include "tenon/Compiler/Executable.h"

#include "Cache.h"
#include "Signature.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "tenon/Interpreter/Interpreter.h"
#include "tenon/Runtime/CUDA/Program.h"
#include "tenon/Standalone/Library.h"
#include "tenon/Support/NativeCode.h"
#include "tenon/Target/CPU/Machine.h"
#include "tenon/Target/CUDA/Chip.h"
#include "tenon/Target/IREE/Program.h"
#include "tenon/Transforms/Passes.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

using namespace mlir;

namespace tenon {

Executable::Executable() = default;
Executable::~Executable() = default;

const runtime::Function *Executable::lookup(StringRef name) const {
  auto found = llvm::find_if(functions, [&](const runtime::Function &function) {
    return function.getSignature().name == name;
  });
  return found == functions.end() ? nullptr : &*found;
}

void Executable::trim() const {
  if (delegate)
    delegate->trim();
  runtime::trim();
}

llvm::Error Executable::load(Artifact artifact,
                             const runtime::cuda::Driver *driver) {
#define TENON_PROVIDE(name) {#name, name},
  if (llvm::Error error = loadObjects(artifact.objects,
                                      {TENON_RUNTIME_FUNCTIONS(TENON_PROVIDE)})
                              .moveInto(jit))
    return error;
#undef TENON_PROVIDE
  if (driver) {
    auto image = jit->lookup(runtime::kCudaImage);
    if (!image)
      return image.takeError();
    auto messages = jit->lookup(runtime::kCudaMessages);
    if (!messages)
      return messages.takeError();
    program = std::make_unique<runtime::cuda::Program>(
        *driver, image->toPtr<const char *>(), messages->toPtr<const char *>(),
        artifact.manifest.gpuIndex);
  }
  for (runtime::Signature &signature : artifact.manifest.functions) {
    auto entry = jit->lookup(runtime::kEntryPrefix + signature.name);
    if (!entry)
      return entry.takeError();
    functions.emplace_back(std::move(signature),
                           entry->toPtr<runtime::EntryPoint>(), program.get());
  }
  return llvm::Error::success();
}

LogicalResult Executable::compileNatively(ModuleOp source,
                                          CompileOptions options) {
  const runtime::cuda::Driver *driver = nullptr;
  if (options.target != "cpu") {
    driver = options.target == "cuda" ? &runtime::cuda::Driver::getInstalled()
                                      : &cuda::getEmulator();
    llvm::Expected<cuda::Chip> present = cuda::Chip::of(*driver, 0);
    if (!present)
      return report(source, present.takeError());
    if (options.chip.empty())
      options.chip = present->name;
  }
  if (failed(report(source, cpu::checkRunsHere(options.cpu))))
    return failure();
  FailureOr<Artifact> artifact = compileWithCache(source, options);
  return failed(artifact) ? failure()
                          : report(source, load(std::move(*artifact), driver));
}

LogicalResult Executable::compileWithIree(ModuleOp source,
                                          CompileOptions options) {
  std::vector<runtime::Signature> signatures;
  if (failed(getSignatures(source, signatures)))
    return failure();
  auto created = iree::Program::create(options);
  if (!created)
    return report(source, created.takeError());
  options.parameters = (*created)->getConstantsPath();
  options.freezes = true;
  OwningOpRef<ModuleOp> module = source.clone();
  if (failed(lower(*module, buildToIREEPipeline, options)) ||
      failed(report(source, (*created)->compile(*module))))
    return failure();
  delegateTo(std::move(*created), std::move(signatures));
  return success();
}

LogicalResult Executable::interpret(ModuleOp source,
                                    const CompileOptions &options) {
  std::vector<runtime::Signature> signatures;
  auto checkDevices = [](OpPassManager &passes, const CompileOptions &) {
    passes.addPass(createVerifyDevicesPass());
  };
  if (failed(getSignatures(source, signatures)) ||
      failed(lower(source, checkDevices, options)))
    return failure();
  std::unique_ptr<runtime::Delegate> created = interpreter::create(source);
  if (!created)
    return failure();
  delegateTo(std::move(created), std::move(signatures));
  return success();
}

void Executable::delegateTo(std::unique_ptr<runtime::Delegate> other,
                            std::vector<runtime::Signature> signatures) {
  delegate = std::move(other);
  for (runtime::Signature &signature : signatures)
    functions.emplace_back(std::move(signature), *delegate);
}

llvm::Expected<std::unique_ptr<Executable>> Executable::open(StringRef path) {
  std::vector<runtime::Signature> signatures;
  auto library = standalone::openLibrary(path, signatures);
  if (!library)
    return library.takeError();
  std::unique_ptr<Executable> executable(new Executable);
  executable->delegateTo(std::move(*library), std::move(signatures));
  return executable;
}

std::unique_ptr<Executable> Executable::compile(ModuleOp source,
                                                const CompileOptions &given) {
  CompileOptions options = given;
  if (options.dump.empty())
    options.dump = StringRef(std::getenv("TENON_DUMP"));
  SmallVector<StringRef> targets{"cpu", "cuda", "cuda-emulated", "interpreter"};
  targets.append(iree::getTargetNames());
  if (!llvm::is_contained(targets, options.target)) {
    emitError(UnknownLoc::get(source.getContext()))
        << "unknown target '" << options.target << "'; Tenon has "
        << llvm::join(targets, ", ");
    return nullptr;
  }
  if (failed(verify(source)))
    return nullptr;
  std::unique_ptr<Executable> executable(new Executable);
  LogicalResult compiled = options.target == "interpreter"
                               ? executable->interpret(source, options)
                           : options.target.starts_with("iree-")
                               ? executable->compileWithIree(source, options)
                               : executable->compileNatively(source, options);
  return succeeded(compiled) ? std::move(executable) : nullptr;
}

} // namespace tenon
