#include "Image.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Target/LLVM/ModuleToObject.h"
#include "tenon/Support/NativeCode.h"
#include "llvm/Support/Base64.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;

namespace tenon::cuda {

namespace {
/// Upstream's serializer for NVVM links whichever libdevice the environment
/// names, even where none is wanted.
class Serializer : public LLVM::ModuleToObject {
public:
  Serializer(gpu::GPUModuleOp kernels, NVVM::NVVMTargetAttr target,
             std::string libdevice, bool emulated)
      : ModuleToObject(*kernels, target.getTriple(), target.getChip(),
                       target.getFeatures(), target.getO()),
        libdevice(std::move(libdevice)), emulated(emulated) {}

private:
  std::optional<SmallVector<std::unique_ptr<llvm::Module>>>
  loadBitcodeFiles(llvm::Module &module) override {
    SmallVector<std::unique_ptr<llvm::Module>> libraries;
    if (emulated || llvm::none_of(module, [](llvm::Function &function) {
          return function.getName().starts_with("__nv_");
        }))
      return libraries;
    if (!llvm::sys::fs::is_regular_file(libdevice)) {
      emitError(getOperation().getLoc())
          << "the kernels' math needs libdevice, which is not at " << libdevice
          << "; set CUDA_HOME, or the option 'libdevice'";
      return std::nullopt;
    }
    libraries.push_back(loadBitcodeFile(module.getContext(), libdevice));
    return libraries.back() ? std::optional(std::move(libraries))
                            : std::nullopt;
  }

  FailureOr<SmallVector<char, 0>>
  moduleToObject(llvm::Module &module) override {
    FailureOr<llvm::TargetMachine *> machine = getOrCreateTargetMachine();
    if (failed(machine))
      return failure();
    if (emulated) {
      // NVPTX does this too, and so decides the width of each access.
      llvm::cantFail(
          runPasses(module, **machine, "function(load-store-vectorizer)"));
      return ModuleToObject::moduleToObject(module);
    }
    auto ptx = translateModuleToISA(
        module, **machine, [&] { return emitError(getOperation().getLoc()); });
    if (failed(ptx))
      return failure();
    return SmallVector<char, 0>(ptx->begin(), ptx->end());
  }

  std::string libdevice;
  bool emulated;
};
} // namespace

std::string findLibdevice(StringRef spare) {
  SmallVector<std::string> paths;
  for (StringRef toolkit :
       {StringRef(std::getenv("CUDA_HOME")),
        StringRef(std::getenv("CUDA_PATH")), StringRef("/usr/local/cuda")})
    if (!toolkit.empty())
      paths.push_back((toolkit + "/nvvm/libdevice/libdevice.10.bc").str());
  paths.push_back(spare.str());
  const auto *found = llvm::find_if(paths, [](const std::string &path) {
    return llvm::sys::fs::is_regular_file(path);
  });
  return found == paths.end() ? paths.front() : *found;
}

FailureOr<std::string> buildImage(gpu::GPUModuleOp kernels,
                                  std::string libdevice, bool emulated) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  ArrayAttr targets = kernels.getTargetsAttr();
  auto target = targets ? dyn_cast<NVVM::NVVMTargetAttr>(targets[0]) : nullptr;
  if (!target)
    return kernels.emitOpError("has no #nvvm.target");
  std::optional<SmallVector<char, 0>> image =
      Serializer(kernels, target, std::move(libdevice), emulated).run();
  if (!image)
    return failure();
  return emulated ? llvm::encodeBase64(*image)
                  : std::string(image->begin(), image->end());
}

} // namespace tenon::cuda
