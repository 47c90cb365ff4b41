// Machine code on disk, from one process to the next.

#ifndef TENON_LIB_COMPILER_CACHE_H
#define TENON_LIB_COMPILER_CACHE_H

#include "Artifact.h"

namespace tenon {

/// As `Artifact::compile`. A cache that cannot be used is passed over.
mlir::FailureOr<Artifact> compileWithCache(mlir::ModuleOp source,
                                           const CompileOptions &options);

} // namespace tenon

#endif // TENON_LIB_COMPILER_CACHE_H
