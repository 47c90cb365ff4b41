#include "mlir/Pass/PassManager.h"
#include "tenon/Codegen/Passes.h"

namespace tenon {

void buildFormKernelsPipeline(mlir::OpPassManager &passes,
                              llvm::StringRef accelerator) {
  passes.addPass(createFusePass({accelerator.str()}));
  passes.addPass(createSplitReductionsPass());
  // Before joining, which keeps frozen stages and the others apart.
  passes.addPass(createHoistFrozenPass());
  passes.addPass(createCheckValueRangesPass());
  passes.addPass(createJoinKernelsPass());
  passes.addPass(createLocalizeBuffersPass());
  passes.addPass(createUpdateInPlacePass());
  passes.addPass(createOutlineKernelsPass());
}

} // namespace tenon
