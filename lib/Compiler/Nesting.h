// MLIR parses, verifies and prints by recursion, with no limit of its own.

#ifndef TENON_LIB_COMPILER_NESTING_H
#define TENON_LIB_COMPILER_NESTING_H

#include "mlir/IR/Operation.h"
#include "llvm/Support/Error.h"

namespace tenon {

/// Fails with the line at which the text of file `name` first nests too deep.
llvm::Error checkNesting(llvm::StringRef text, llvm::StringRef name);
/// The same for IR that was read from bytecode, and is not verified yet.
llvm::Error checkNesting(mlir::Block &block, llvm::StringRef name);

} // namespace tenon

#endif // TENON_LIB_COMPILER_NESTING_H
