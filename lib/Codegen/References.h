#ifndef TENON_LIB_CODEGEN_REFERENCES_H
#define TENON_LIB_CODEGEN_REFERENCES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tenon {

/// Frees the buffers that pass through control flow or come from calls, by
/// counting references to them.
void countReferences(mlir::func::FuncOp function, mlir::SymbolTable &symbols);

} // namespace tenon

#endif // TENON_LIB_CODEGEN_REFERENCES_H
