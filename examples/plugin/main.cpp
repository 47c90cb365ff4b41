// Tenon's tools, with one more pass and one more target:
//
//   plugin opt kernels.mlir --plugin-stages-to-loops
//   plugin run f.mlir --target scalar --input 4xf32=1

#include "StagesToLoops.h"

#include "mlir/Pass/PassManager.h"
#include "tenon/CAPI/Tenon.h"
#include "tenon/Codegen/Passes.h"
#include "tenon/Compiler/NativeTarget.h"
#include "tenon/Compiler/Pipelines.h"
#include "tenon/Target/CPU/Passes.h"

namespace {
/// Tenon's fusion, with the plugin's schedule in place of the CPU's.
struct ScalarTarget : tenon::NativeTarget {
  llvm::StringRef getName() const override { return "scalar"; }

  void buildPipeline(mlir::OpPassManager &passes,
                     const tenon::CompileOptions &options) const override {
    tenon::addLinalgLowering(passes, options,
                             {.devices = {"cpu"}, .takesChecks = true});
    tenon::buildFormKernelsPipeline(passes);
    passes.addPass(createStagesToLoopsPass());
    tenon::addHostScheduling(passes, options);
    passes.addPass(tenon::createCPUToLLVMPass());
  }
};
} // namespace

int main(int argc, char **argv) {
  mlir::registerPass(createStagesToLoopsPass);
  tenon::registerTargets();
  tenon::registerTarget(std::make_unique<ScalarTarget>());

  llvm::StringRef tool = argc > 1 ? argv[1] : "";
  if (tool == "opt")
    return tenonOptMain(argc - 1, argv + 1);
  if (tool == "run")
    return tenonRunMain(argc - 1, argv + 1);
  llvm::errs() << "usage: plugin opt|run ...\n";
  return EXIT_FAILURE;
}
