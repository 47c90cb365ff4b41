#ifndef TENON_COMPILER_PIPELINES_H
#define TENON_COMPILER_PIPELINES_H

#include <string>

namespace mlir {
class DialectRegistry;
class OpPassManager;
} // namespace mlir

namespace tenon {

struct CompileOptions {
  std::string target = "cpu";
  /// An LLVM processor name, or "host".
  std::string cpu = "host";
  bool fastMath = false;
};

/// Tenon's dialect, those that it lowers to, and their translations.
void registerDialects(mlir::DialectRegistry &registry);
/// Tenon's passes and pipelines, and upstream's for those dialects.
void registerPasses();

void buildToLinalgPipeline(mlir::OpPassManager &passes,
                           const CompileOptions &options);
void buildToLLVMPipeline(mlir::OpPassManager &passes,
                         const CompileOptions &options);

} // namespace tenon

#endif // TENON_COMPILER_PIPELINES_H
