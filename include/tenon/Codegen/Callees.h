#ifndef TENON_CODEGEN_CALLEES_H
#define TENON_CODEGEN_CALLEES_H

#include "mlir/IR/BuiltinOps.h"

namespace tenon {

inline constexpr llvm::StringLiteral kWrongWrittenShape =
    "a result has another shape than the argument that it is written to";

/// Layouts, mutation and freezing concern a caller from outside. This sends
/// each call from inside to a private function that has none.
void separateCallees(mlir::ModuleOp module);

/// Erases the functions that the public function `name` does not need, and
/// leaves no other public.
void keepOneEntry(mlir::ModuleOp module, llvm::StringRef name);
/// A function that can call itself, if there is one.
mlir::Operation *findRecursion(mlir::ModuleOp module);

} // namespace tenon

#endif // TENON_CODEGEN_CALLEES_H
