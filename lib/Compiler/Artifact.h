#ifndef TENON_LIB_COMPILER_ARTIFACT_H
#define TENON_LIB_COMPILER_ARTIFACT_H

#include "Object.h"

#include "tenon/Compiler/Pipelines.h"
#include "tenon/Runtime/Manifest.h"

namespace tenon {

/// A module as machine code for the CPU or for CUDA, which is not loaded yet.
struct Artifact {
  runtime::Manifest manifest;
  Objects objects;

  /// Compiles a copy of a verified module. On failure it emits diagnostics.
  static mlir::FailureOr<Artifact> compile(mlir::ModuleOp source,
                                           const CompileOptions &options);
};

/// Emits `error`, if it is one.
llvm::LogicalResult report(mlir::ModuleOp module, llvm::Error error);
/// Runs the pipeline that `build` makes, and dumps its stages if asked to.
llvm::LogicalResult lower(mlir::ModuleOp module,
                          void (*build)(mlir::OpPassManager &,
                                        const CompileOptions &),
                          const CompileOptions &options);

} // namespace tenon

#endif // TENON_LIB_COMPILER_ARTIFACT_H
