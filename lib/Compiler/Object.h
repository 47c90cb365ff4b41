#ifndef TENON_LIB_COMPILER_OBJECT_H
#define TENON_LIB_COMPILER_OBJECT_H

#include "tenon/Compiler/Artifact.h"

namespace tenon {

/// Compiles a module in the LLVM dialect for `cpu`, to objects that link
/// together.
llvm::Expected<Objects> emitObjects(mlir::ModuleOp module, llvm::StringRef cpu);

} // namespace tenon

#endif // TENON_LIB_COMPILER_OBJECT_H
