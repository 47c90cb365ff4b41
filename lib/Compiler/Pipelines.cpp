#include "tenon/Compiler/Pipelines.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "tenon/Codegen/Passes.h"
#include "tenon/Conversion/Passes.h"
#include "tenon/Target/CPU/Passes.h"
#include "tenon/Transforms/Passes.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace tenon {

bool CompileOptions::set(StringRef name, StringRef value) {
  if (name == "fast_math") {
    fastMath = value == "true";
    return fastMath || value == "false";
  }
  std::string *text = llvm::StringSwitch<std::string *>(name)
                          .Case("target", &target)
                          .Case("cpu", &cpu)
                          .Case("tune", &tune)
                          .Default(nullptr);
  if (text)
    *text = value;
  return text;
}

/// `devices` are the device types that the target has, or none for all.
static void lowerToLinalg(OpPassManager &passes, const CompileOptions &options,
                          SmallVector<std::string> devices) {
  // Before any rewrite, since one may drop the operand that is at fault.
  passes.addPass(createVerifyDevicesPass({std::move(devices)}));
  OpPassManager &functions = passes.nest<func::FuncOp>();
  if (options.fastMath)
    functions.addPass(createFastMathPass());
  // Numbers become tensors after the identities, since that changes their tier.
  functions.addPass(createCanonicalizerPass());
  functions.addPass(createDecomposePass());
  functions.addPass(createExplicitPromotionPass());
  functions.addPass(createCanonicalizerPass());
  functions.addPass(createCSEPass());
  passes.addPass(createAnnotateDevicesPass());
  passes.addPass(createConvertToLinalgPass());
  passes.addPass(createCSEPass());
}

void buildToLinalgPipeline(OpPassManager &passes,
                           const CompileOptions &options) {
  lowerToLinalg(passes, options, {});
}

void buildToLLVMPipeline(OpPassManager &passes, const CompileOptions &options) {
  lowerToLinalg(passes, options, {"cpu"});
  passes.addPass(createFormKernelsPass());
  passes.addPass(createCPUSchedulePass(
      {options.tune.empty() ? options.cpu : options.tune}));
  passes.addPass(createPlanBuffersPass());
  passes.addNestedPass<func::FuncOp>(createCPUExpandMathPass());
  passes.addNestedPass<func::FuncOp>(createCSEPass());
  passes.addPass(createCPUToLLVMPass());
}

} // namespace tenon
