// The parts that several targets' pipelines share.

#include "tenon/Compiler/Pipelines.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "tenon/Codegen/Passes.h"
#include "tenon/Compiler/Passes.h"
#include "tenon/Conversion/Passes.h"
#include "tenon/Runtime/Memory.h"
#include "tenon/Target/CPU/Passes.h"
#include "tenon/Target/Target.h"
#include "tenon/Transforms/Passes.h"

using namespace mlir;

namespace tenon {

void addLinalgLowering(OpPassManager &passes, const CompileOptions &options,
                       const LinalgRequirements &requirements) {
  registerTargets();
  // Before any rewrite, since one may drop the operand that is at fault.
  passes.addPass(createVerifyDevicesPass({requirements.devices}));
  OpPassManager &functions = passes.nest<func::FuncOp>();
  if (options.explain)
    functions.addPass(createReportPromotionsPass());
  if (options.fastMath)
    functions.addPass(createFastMathPass());
  // Numbers become tensors after the identities, since that changes their tier.
  functions.addPass(createCanonicalizerPass());
  if (requirements.multipliesIntegers)
    functions.addPass(createRecognizeQuantizationPass());
  functions.addPass(createDecomposePass({requirements.hasF64}));
  functions.addPass(createExplicitPromotionPass());
  functions.addPass(createCanonicalizerPass());
  functions.addPass(createCSEPass());
  passes.addPass(createAnnotateDevicesPass());
  passes.addPass(
      createConvertToLinalgPass({.f64 = requirements.hasF64,
                                 .keepChecks = requirements.takesChecks,
                                 .keepStructured = true,
                                 .deterministic = requirements.ordersScatters,
                                 .saturate = requirements.saturates}));
  passes.addPass(createExpandStructuredPass({requirements.structuredOps}));
  passes.addPass(createCSEPass());
}

void addHostScheduling(OpPassManager &passes, const CompileOptions &options) {
  if (options.explain)
    passes.addPass(createReportKernelsPass());
  passes.addPass(
      createCPUSchedulePass({options.tune.empty() ? options.cpu : options.tune,
                             options.cpu, options.triple}));
  passes.addPass(createEvaluateFrozenPass({options.cpu, options.triple}));
  passes.addPass(createPlanBuffersPass({runtime::usesGuardPages()}));
  passes.addPass(createLabelKernelsPass());
  passes.addPass(createCPUExpandMathPass());
  passes.addPass(createCSEPass());
}

void buildToLinalgPipeline(OpPassManager &passes,
                           const CompileOptions &options) {
  registerTargets();
  const Target *target = lookupTarget(options.target);
  addLinalgLowering(passes, options, {.hasF64 = !target || target->hasF64()});
}

} // namespace tenon
