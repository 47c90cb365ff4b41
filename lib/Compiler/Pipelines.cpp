#include "tenon/Compiler/Pipelines.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "tenon/Codegen/Passes.h"
#include "tenon/Conversion/Passes.h"
#include "tenon/Target/CPU/Passes.h"
#include "tenon/Transforms/Passes.h"

using namespace mlir;

namespace tenon {

void buildToLinalgPipeline(OpPassManager &passes,
                           const CompileOptions &options) {
  OpPassManager &functions = passes.nest<func::FuncOp>();
  if (options.fastMath)
    functions.addPass(createFastMathPass());
  // Numbers become tensors after the identities, since that changes their tier.
  functions.addPass(createCanonicalizerPass());
  functions.addPass(createDecomposePass());
  functions.addPass(createExplicitPromotionPass());
  functions.addPass(createCanonicalizerPass());
  functions.addPass(createCSEPass());
  passes.addPass(createConvertToLinalgPass());
  passes.addPass(createCSEPass());
}

void buildToLLVMPipeline(OpPassManager &passes, const CompileOptions &options) {
  buildToLinalgPipeline(passes, options);
  passes.addPass(createFormKernelsPass());
  passes.addPass(createCPUSchedulePass({options.cpu}));
  passes.addPass(createPlanBuffersPass());
  passes.addNestedPass<func::FuncOp>(createCPUExpandMathPass());
  passes.addNestedPass<func::FuncOp>(createCSEPass());
  passes.addPass(createCPUToLLVMPass());
}

} // namespace tenon
