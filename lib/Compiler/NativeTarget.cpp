#include "tenon/Compiler/NativeTarget.h"

#include "Object.h"

#include "tenon/Runtime/CUDA/Program.h"
#include "tenon/Target/CPU/Machine.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

using namespace mlir;

namespace tenon {

namespace {
struct JitModule : LoadedModule {
  llvm::Error load(Artifact artifact, const runtime::cuda::Driver *driver);

  std::unique_ptr<llvm::orc::LLJIT> jit;
  std::unique_ptr<runtime::cuda::Program> program;
};
} // namespace

llvm::Error JitModule::load(Artifact artifact,
                            const runtime::cuda::Driver *driver) {
  if (llvm::Error error = loadWithRuntime(artifact.objects).moveInto(jit))
    return error;
  if (driver) {
    auto image = jit->lookup(runtime::kCudaImage);
    if (!image)
      return image.takeError();
    auto messages = jit->lookup(runtime::kCudaMessages);
    if (!messages)
      return messages.takeError();
    program = std::make_unique<runtime::cuda::Program>(
        *driver, image->toPtr<const char *>(), messages->toPtr<const char *>(),
        artifact.manifest.gpuIndex, artifact.manifest.otherGpus);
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

std::unique_ptr<LoadedModule>
NativeTarget::loadWithDriver(ModuleOp module, const CompileOptions &options,
                             const runtime::cuda::Driver *driver) const {
  if (failed(report(module, cpu::checkRunsHere(options.cpu))))
    return nullptr;
  std::optional<Artifact> artifact =
      Artifact::compileWithCache(module, *this, options);
  auto loaded = std::make_unique<JitModule>();
  if (!artifact ||
      failed(report(module, loaded->load(std::move(*artifact), driver))))
    return nullptr;
  return loaded;
}

} // namespace tenon
