#ifndef TENON_COMPILER_ARTIFACT_H
#define TENON_COMPILER_ARTIFACT_H

#include "tenon/Runtime/Manifest.h"
#include "tenon/Target/Target.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace tenon {

using Objects = llvm::SmallVector<std::unique_ptr<llvm::MemoryBuffer>, 2>;

/// A module as the host's machine code, which is not loaded yet.
struct Artifact {
  runtime::Manifest manifest;
  Objects objects;

  /// Compiles a copy of a verified module, for a target whose pipeline ends in
  /// the LLVM dialect. On failure it emits diagnostics.
  static mlir::FailureOr<Artifact> compile(mlir::ModuleOp source,
                                           const Target &target,
                                           const CompileOptions &options);
  /// The same, through the cache on disk. A cache that cannot be used is passed
  /// over.
  static mlir::FailureOr<Artifact>
  compileWithCache(mlir::ModuleOp source, const Target &target,
                   const CompileOptions &options);
};

/// Emits `error`, if it is one.
llvm::LogicalResult report(mlir::ModuleOp module, llvm::Error error);
/// The target that `options` names. If there is none, it emits an error.
const Target *findTarget(mlir::ModuleOp module, const CompileOptions &options);
/// Runs the target's pipeline, and dumps its stages if asked to.
llvm::LogicalResult runPipeline(mlir::ModuleOp module, const Target &target,
                                const CompileOptions &options);

} // namespace tenon

#endif // TENON_COMPILER_ARTIFACT_H
