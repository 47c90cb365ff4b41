#include "Variants.h"

#include "Embedded.h"

#include "tenon/Dialect/Dialect.h"
#include "tenon/Target/CPU/Machine.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace tenon::standalone {

static Error checkLinkable(mlir::ModuleOp module,
                           const CompileOptions &options) {
  for (auto function : module.getOps<mlir::SymbolOpInterface>())
    if (function->hasAttr(kExternalAttr))
      return createStringError("a library cannot call the external function '" +
                               function.getName() + "'");
  if (StringRef(options.cpu).contains(',') && options.target != kHostTarget)
    return createStringError("only a library for the target '" + kHostTarget +
                             "' holds code for several processors");
  if (Error error =
          cpu::createTargetMachine("host", options.triple).takeError())
    return error;
  if (!getRuntimeObject(options.triple).empty())
    return Error::success();
  return createStringError(
      "this build of Tenon has no runtime for '" + options.triple + "'; " +
      (cpu::isAArch64(options.triple)
           ? "on Debian, install crossbuild-essential-arm64, and configure and "
             "build Tenon again"
           : "compile on such a machine"));
}

/// Wider vectors count most, and then better multiplies.
static auto rank(const cpu::Machine &machine, StringRef features) {
  return std::tuple(machine.vectorBytes, machine.int8, machine.bf16,
                    features.count(' '));
}

mlir::FailureOr<Variants> compileVariants(mlir::ModuleOp module,
                                          const Target &target,
                                          const CompileOptions &options) {
  if (failed(report(module, checkLinkable(module, options))))
    return failure();
  std::multimap<decltype(rank({}, {})), Variant, std::greater<>> ranked;
  for (StringRef name : split(options.cpu, ',')) {
    CompileOptions own = options;
    own.cpu = name.trim();
    if (!ranked.empty())
      own.symbolSuffix = "." + std::to_string(ranked.size());
    std::unique_ptr<TargetMachine> processor;
    if (failed(report(
            module,
            cpu::createTargetMachine(own.cpu, own.triple).moveInto(processor))))
      return failure();
    mlir::FailureOr<Artifact> artifact =
        Artifact::compileWithCache(module, target, own);
    if (failed(artifact))
      return failure();
    std::string features = cpu::listFeatures(*processor);
    ranked.emplace(
        rank(cantFail(cpu::Machine::get(own.cpu, {}, own.triple)), features),
        Variant{processor->getTargetCPU().str(), features, own.symbolSuffix,
                std::move(*artifact)});
  }
  Variants variants;
  for (Variant &variant : make_second_range(ranked))
    variants.push_back(std::move(variant));
  return variants;
}

} // namespace tenon::standalone
