#ifndef TENON_COMPILER_PIPELINES_H
#define TENON_COMPILER_PIPELINES_H

#include "tenon/Target/Options.h"

namespace mlir {
class DialectRegistry;
class OpPassManager;
} // namespace mlir

namespace tenon {

/// Tenon's dialect, those that it lowers to, and their translations.
void registerDialects(mlir::DialectRegistry &registry);
/// Tenon's passes and pipelines, and upstream's for those dialects.
void registerPasses();

/// Tenon's own targets. The two functions above, and compiling, call it too.
void registerTargets();

void buildToLinalgPipeline(mlir::OpPassManager &passes,
                           const CompileOptions &options);
void buildToLLVMPipeline(mlir::OpPassManager &passes,
                         const CompileOptions &options);
void buildToNVVMPipeline(mlir::OpPassManager &passes,
                         const CompileOptions &options);
void buildToIREEPipeline(mlir::OpPassManager &passes,
                         const CompileOptions &options);

// The parts that a target makes its own pipeline of.

/// How a target wants Tenon's dialect lowered.
struct LinalgRequirements {
  /// The device types that the target has, or none for all.
  llvm::SmallVector<std::string> devices;
  /// The ops of the `structured` dialect that it schedules itself.
  llvm::SmallVector<std::string> structuredOps;
  bool hasF64 = true;
  /// Whether it takes `tenon.check`, and not just `cf.assert`.
  bool takesChecks = false;
  /// Whether its scatters must keep the order of their updates.
  bool ordersScatters = false;
  /// Whether it multiplies quantized tensors faster than dequantized ones.
  bool multipliesIntegers = false;
  /// Whether a float that an integer cannot hold converts as on AArch64.
  bool saturates = false;
};
/// From Tenon's dialect to linalg on tensors.
void addLinalgLowering(mlir::OpPassManager &passes,
                       const CompileOptions &options,
                       const LinalgRequirements &requirements);
/// Takes outlined kernels. It schedules those that are left for the host, and
/// plans the buffers of all.
void addHostScheduling(mlir::OpPassManager &passes,
                       const CompileOptions &options);

} // namespace tenon

#endif // TENON_COMPILER_PIPELINES_H
