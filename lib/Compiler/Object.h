#ifndef TENON_LIB_COMPILER_OBJECT_H
#define TENON_LIB_COMPILER_OBJECT_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace tenon {

/// Compiles a module in the LLVM dialect to an object file for `cpu`.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
emitObject(mlir::ModuleOp module, llvm::StringRef cpu);

} // namespace tenon

#endif // TENON_LIB_COMPILER_OBJECT_H
