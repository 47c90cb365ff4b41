#include "tenon/Compiler/Pipelines.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "tenon/Codegen/Passes.h"
#include "tenon/Conversion/Passes.h"
#include "tenon/Runtime/Memory.h"
#include "tenon/Target/CPU/Passes.h"
#include "tenon/Target/CUDA/Passes.h"
#include "tenon/Target/IREE/Passes.h"
#include "tenon/Transforms/Passes.h"

using namespace mlir;

namespace tenon {

/// These targets have no f64.
static bool usesSPIRV(const CompileOptions &options) {
  return options.target == "iree-vulkan" || options.target == "iree-metal";
}

/// `devices` are the device types that the target has, or none for all.
static void lowerToLinalg(OpPassManager &passes, const CompileOptions &options,
                          SmallVector<std::string> devices,
                          ConvertToLinalgPassOptions conversion = {}) {
  conversion.f64 = !usesSPIRV(options);
  // Before any rewrite, since one may drop the operand that is at fault.
  passes.addPass(createVerifyDevicesPass({std::move(devices)}));
  OpPassManager &functions = passes.nest<func::FuncOp>();
  if (options.explain)
    functions.addPass(createReportPromotionsPass());
  if (options.fastMath)
    functions.addPass(createFastMathPass());
  // Numbers become tensors after the identities, since that changes their tier.
  functions.addPass(createCanonicalizerPass());
  functions.addPass(createDecomposePass({conversion.f64}));
  functions.addPass(createExplicitPromotionPass());
  functions.addPass(createCanonicalizerPass());
  functions.addPass(createCSEPass());
  passes.addPass(createAnnotateDevicesPass());
  passes.addPass(createConvertToLinalgPass(conversion));
  passes.addPass(createCSEPass());
}

void buildToLinalgPipeline(OpPassManager &passes,
                           const CompileOptions &options) {
  lowerToLinalg(passes, options, {});
}

/// Schedules the kernels that are left, and plans the buffers of all.
static void finishKernels(OpPassManager &passes,
                          const CompileOptions &options) {
  if (options.explain)
    passes.addPass(createReportKernelsPass());
  passes.addPass(createCPUSchedulePass(
      {options.tune.empty() ? options.cpu : options.tune, options.cpu}));
  passes.addPass(createPlanBuffersPass({runtime::usesGuardPages()}));
  passes.addPass(createLabelKernelsPass());
  passes.addNestedPass<func::FuncOp>(createCPUExpandMathPass());
  passes.addNestedPass<func::FuncOp>(createCSEPass());
}

void buildToLLVMPipeline(OpPassManager &passes, const CompileOptions &options) {
  lowerToLinalg(passes, options, {"cpu"}, {.keepChecks = true});
  passes.addPass(createFormKernelsPass());
  finishKernels(passes, options);
  passes.addPass(createCPUToLLVMPass());
}

void buildToNVVMPipeline(OpPassManager &passes, const CompileOptions &options) {
  lowerToLinalg(passes, options, {"cpu", "cuda"},
                {.keepChecks = true, .deterministic = options.deterministic});
  passes.addPass(createFormKernelsPass({/*gpu=*/true}));
  passes.addPass(
      createCUDASchedulePass({options.chip, options.tf32, options.tf32Matmuls,
                              options.tf32Convolutions}));
  finishKernels(passes, options);
  OpPassManager &kernels = passes.nest<gpu::GPUModuleOp>();
  kernels.addPass(createCSEPass());
  kernels.addPass(createCUDAToNVVMPass());
  passes.addPass(
      createCUDAEmbedPass({options.libdevice, options.target == "cuda-emulated",
                           options.spareLibdevice}));
  passes.addPass(createCPUToLLVMPass());
}

void buildToIREEPipeline(OpPassManager &passes, const CompileOptions &options) {
  lowerToLinalg(passes, options, {});
  passes.addNestedPass<func::FuncOp>(createIREERaiseLoopsPass());
  passes.addNestedPass<func::FuncOp>(createIREEHoistChecksPass());
  passes.addPass(createIREEPlacePass());
  passes.addNestedPass<func::FuncOp>(createIREENumbersPass());
  passes.addNestedPass<func::FuncOp>(
      createIREENumericsPass({!usesSPIRV(options)}));
  passes.addNestedPass<func::FuncOp>(
      createIREEKernelsPass({usesSPIRV(options)}));
  passes.addNestedPass<func::FuncOp>(createIREEReshapesPass());
  passes.addPass(createIREEBoundaryPass({options.parameters, options.freezes}));
  passes.addNestedPass<func::FuncOp>(createIREEAliasingPass());
  // IREE loses the dynamic sizes of what an `scf.for` carries.
  passes.addNestedPass<func::FuncOp>(createForToWhileLoopPass());
}

} // namespace tenon
