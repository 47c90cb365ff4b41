#ifndef TENON_LIB_COMPILER_OBJECT_H
#define TENON_LIB_COMPILER_OBJECT_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace tenon {

using Objects = llvm::SmallVector<std::unique_ptr<llvm::MemoryBuffer>, 2>;

/// Compiles a module in the LLVM dialect for `cpu`, to objects that link
/// together.
llvm::Expected<Objects> emitObjects(mlir::ModuleOp module, llvm::StringRef cpu);

} // namespace tenon

#endif // TENON_LIB_COMPILER_OBJECT_H
