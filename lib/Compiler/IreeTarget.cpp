#include "BuiltinTargets.h"
#include "Signature.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "tenon/Compiler/Artifact.h"
#include "tenon/Compiler/Pipelines.h"
#include "tenon/Target/IREE/Passes.h"
#include "tenon/Target/IREE/Program.h"

using namespace mlir;

namespace tenon {

void buildToIREEPipeline(OpPassManager &passes, const CompileOptions &options) {
  bool usesSPIRV = iree::usesSPIRV(options.target);
  addLinalgLowering(passes, options,
                    {.structuredOps = {"mersenne_twister", "scan", "scatter"},
                     .hasF64 = !usesSPIRV});
  passes.addNestedPass<func::FuncOp>(createIREEConvertStructuredPass());
  passes.addNestedPass<func::FuncOp>(createIREEHoistChecksPass());
  passes.addPass(createIREEPlacePass());
  passes.addNestedPass<func::FuncOp>(createIREENumbersPass());
  passes.addNestedPass<func::FuncOp>(createIREENumericsPass({!usesSPIRV}));
  passes.addNestedPass<func::FuncOp>(createIREEKernelsPass({usesSPIRV}));
  passes.addNestedPass<func::FuncOp>(createIREEReshapesPass());
  passes.addPass(createIREEBoundaryPass({options.parameters, options.freezes}));
  passes.addNestedPass<func::FuncOp>(createIREEAliasingPass());
  // IREE loses the dynamic sizes of what an `scf.for` carries.
  passes.addNestedPass<func::FuncOp>(createForToWhileLoopPass());
}

namespace {
class IreeTarget : public Target {
public:
  explicit IreeTarget(StringRef name) : name(name) {}

  StringRef getName() const override { return name; }
  void buildPipeline(OpPassManager &passes,
                     const CompileOptions &options) const override {
    buildToIREEPipeline(passes, options);
  }
  std::unique_ptr<LoadedModule>
  load(ModuleOp source, const CompileOptions &given) const override;

  bool hasF64() const override { return !iree::usesSPIRV(name); }
  bool readsOption(StringRef option) const override {
    return llvm::is_contained({"chip", "iree_tools", "keep"}, option);
  }

private:
  StringRef name;
};
} // namespace

std::unique_ptr<LoadedModule>
IreeTarget::load(ModuleOp source, const CompileOptions &given) const {
  std::vector<runtime::Signature> signatures;
  std::unique_ptr<iree::Program> program;
  if (failed(getSignatures(source, signatures)) ||
      failed(report(source, iree::Program::create(given).moveInto(program))))
    return nullptr;
  CompileOptions options = given;
  options.parameters = program->getConstantsPath();
  options.freezes = true;
  OwningOpRef<ModuleOp> module = source.clone();
  if (failed(runPipeline(*module, *this, options)) ||
      failed(report(source, program->compile(*module))))
    return nullptr;
  return LoadedModule::of(std::move(program), std::move(signatures));
}

void registerIreeTargets() {
  for (StringRef name : iree::getTargetNames())
    registerTarget(std::make_unique<IreeTarget>(name));
}

} // namespace tenon
