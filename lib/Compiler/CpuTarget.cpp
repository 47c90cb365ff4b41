#include "BuiltinTargets.h"

#include "mlir/Pass/PassManager.h"
#include "tenon/Codegen/Passes.h"
#include "tenon/Compiler/NativeTarget.h"
#include "tenon/Compiler/Pipelines.h"
#include "tenon/Target/CPU/CostModel.h"
#include "tenon/Target/CPU/Passes.h"
#include "tenon/Target/CPU/Processor.h"

using namespace mlir;

namespace tenon {

void buildToLLVMPipeline(OpPassManager &passes, const CompileOptions &options) {
  addLinalgLowering(passes, options,
                    {.devices = {"cpu"},
                     .structuredOps = {"argsort", "attention", "attention_grad",
                                       "cached_attention", "factorize", "fft",
                                       "mersenne_twister", "quantized_matmul",
                                       "scan", "triangular_solve"},
                     .takesChecks = true,
                     .multipliesIntegers = true,
                     .saturates = cpu::isAArch64(options.triple)});
  buildFormKernelsPipeline(passes);
  addHostScheduling(passes, options);
  passes.addPass(createCPUToLLVMPass());
}

namespace {
struct CpuTarget : NativeTarget {
  StringRef getName() const override { return kHostTarget; }
  void buildPipeline(OpPassManager &passes,
                     const CompileOptions &options) const override {
    buildToLLVMPipeline(passes, options);
  }
  const CostModel *getCostModel() const override {
    return &cpu::getCostModel();
  }
};
} // namespace

void registerCpuTarget() { registerTarget(std::make_unique<CpuTarget>()); }

} // namespace tenon
