#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "tenon/CAPI/Tenon.h"
#include "tenon/Compiler/Pipelines.h"
#include "tenon/Compiler/Source.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/ToolOutputFile.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;

namespace {
/// `MlirOptMain` has no hook between its parser and the user's passes.
struct WarnPass : PassWrapper<WarnPass, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(WarnPass)

  explicit WarnPass(llvm::MemoryBufferRef source) : source(source) {}
  StringRef getName() const override { return "WarnOfUnknownAttributes"; }
  void runOnOperation() override {
    tenon::warnOfUnknownAttributes(getOperation(), source);
    markAllAnalysesPreserved();
  }

  llvm::MemoryBufferRef source;
};
} // namespace

int tenonOptMain(int argc, char **argv) {
  llvm::InitLLVM initialization(argc, argv);
  DialectRegistry registry;
  tenon::registerDialects(registry);
  tenon::registerPasses();
  auto [inputPath, outputPath] =
      registerAndParseCLIOptions(argc, argv, "Tenon's optimizer\n", registry);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(
        MlirOptMain(llvm::outs(), nullptr, registry, config));

  auto fail = [](const Twine &message) {
    llvm::WithColor::error(llvm::errs(), "tensor-opt") << message << "\n";
    return EXIT_FAILURE;
  };
  auto input = tenon::readSource(inputPath);
  if (!input)
    return fail(toString(input.takeError()));
  if (llvm::Error error = tenon::checkBytecode(**input, registry))
    return fail(toString(std::move(error)));
  // A split input has several modules, and the first reports on all the text.
  config.setPassPipelineSetupFn(
      [given = config,
       source = (*input)->getMemBufferRef()](PassManager &passes) mutable {
        passes.addPass(std::make_unique<WarnPass>(std::exchange(source, {})));
        return given.setupPassPipeline(passes);
      });
  std::string error;
  std::unique_ptr<llvm::ToolOutputFile> output =
      openOutputFile(outputPath, &error);
  if (!output)
    return fail(error);
  if (failed(MlirOptMain(output->os(), std::move(*input), registry, config)))
    return EXIT_FAILURE;
  output->keep();
  return EXIT_SUCCESS;
}
