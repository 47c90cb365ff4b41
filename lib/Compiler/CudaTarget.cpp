#include "BuiltinTargets.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Pass/PassManager.h"
#include "tenon/Codegen/Passes.h"
#include "tenon/Compiler/Artifact.h"
#include "tenon/Compiler/NativeTarget.h"
#include "tenon/Compiler/Pipelines.h"
#include "tenon/Dialect/Dialect.h"
#include "tenon/Support/Diagnostics.h"
#include "tenon/Target/CPU/Passes.h"
#include "tenon/Target/CUDA/Chip.h"
#include "tenon/Target/CUDA/CostModel.h"
#include "tenon/Target/CUDA/Emulator/Driver.h"
#include "tenon/Target/CUDA/Passes.h"

using namespace mlir;

namespace tenon {

namespace {
/// The emulated one runs the same kernels on the CPU, for tests.
class CudaTarget : public NativeTarget {
public:
  explicit CudaTarget(bool isEmulated) : isEmulated(isEmulated) {}

  StringRef getName() const override {
    return isEmulated ? "cuda-emulated" : StringRef(cuda::kTargetName);
  }
  void buildPipeline(OpPassManager &passes,
                     const CompileOptions &options) const override;
  std::unique_ptr<LoadedModule>
  load(ModuleOp module, const CompileOptions &options) const override;

  const CostModel *getCostModel() const override {
    return &cuda::getCostModel();
  }
  bool writesLibraries() const override { return !isEmulated; }
  bool takesCudaTensors() const override { return !isEmulated; }
  bool readsOption(StringRef name) const override {
    return llvm::is_contained({"chip", "deterministic", "tf32",
                               "tf32_convolutions", "tf32_matmuls"},
                              name) ||
           (!isEmulated &&
            llvm::is_contained({"libdevice", "spare_libdevice"}, name));
  }

private:
  bool isEmulated;
};
} // namespace

void CudaTarget::buildPipeline(OpPassManager &passes,
                               const CompileOptions &options) const {
  // The schedule reports a chip that is unknown.
  std::optional<cuda::Chip> chip =
      llvm::expectedToOptional(cuda::Chip::get(options.chip));
  SmallVector<std::string> scheduled{"argsort", "scan"};
  if (chip && chip->isAmpereOrNewer())
    scheduled.emplace_back("narrow_attention");
  addLinalgLowering(passes, options,
                    {.devices = {"cpu", "cuda"},
                     .structuredOps = scheduled,
                     .takesChecks = true,
                     .ordersScatters = options.deterministic});
  buildFormKernelsPipeline(passes, cuda::kTargetName);
  passes.addPass(
      createCUDASchedulePass({options.chip, options.tf32, options.tf32Matmuls,
                              options.tf32Convolutions}));
  addHostScheduling(passes, options);
  passes.addNestedPass<gpu::GPUModuleOp>(createCUDAToNVVMPass());
  if (options.keepNvvm)
    return;
  passes.addPass(createCUDAEmbedPass(
      {options.libdevice, isEmulated, options.spareLibdevice}));
  passes.addPass(createCPUToLLVMPass());
}

/// The indices of the GPUs that the module names, or else of the first.
static llvm::SetVector<int> findGpus(ModuleOp module) {
  llvm::SetVector<int> indices;
  AttrTypeWalker walker;
  walker.addWalk([&](DeviceAttr device) {
    if (std::optional<unsigned> index = device.getIndex();
        index && device.getKind() == cuda::kTargetName)
      indices.insert(int(*index));
  });
  module.walk([&](Operation *op) { walker.walk(op->getAttrDictionary()); });
  if (indices.empty())
    indices.insert(0);
  return indices;
}

std::unique_ptr<LoadedModule>
CudaTarget::load(ModuleOp module, const CompileOptions &given) const {
  const runtime::cuda::Driver &driver =
      isEmulated ? cuda::getEmulator() : runtime::cuda::Driver::getInstalled();
  CompileOptions options = given;
  int oldest = INT_MAX;
  for (int index : findGpus(module)) {
    std::optional<cuda::Chip> chip;
    if (failed(report(module, cuda::Chip::of(driver, index).moveInto(chip))))
      return nullptr;
    if (!chip) {
      emitRefusal(UnknownLoc::get(module.getContext()))
          << "the target lacks the device cuda:" << index
          << ", which is older than sm_75";
      return nullptr;
    }
    if (given.chip.empty() && chip->capability < oldest)
      std::tie(options.chip, oldest) =
          std::pair(chip->name.str(), chip->capability);
  }
  return loadWithDriver(module, options, &driver);
}

void buildToNVVMPipeline(OpPassManager &passes, const CompileOptions &options) {
  CudaTarget(options.target == CudaTarget(/*isEmulated=*/true).getName())
      .buildPipeline(passes, options);
}

void registerCudaTargets() {
  for (bool isEmulated : {false, true})
    registerTarget(std::make_unique<CudaTarget>(isEmulated));
}

} // namespace tenon
