// Calls from the host's code to Tenon's runtime, whose side is in
// Runtime/ABI.h.

#ifndef TENON_CODEGEN_RUNTIMECALLS_H
#define TENON_CODEGEN_RUNTIMECALLS_H

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/SymbolTable.h"

namespace tenon {

/// Calls a function of the runtime, and declares it first if need be.
mlir::Value callRuntime(mlir::ImplicitLocOpBuilder &b,
                        mlir::SymbolTable &symbols, llvm::StringRef name,
                        mlir::ValueRange operands, mlir::Type result = {});
/// Whether `callRuntime` may be asked for a function of this name.
bool isRuntimeName(llvm::StringRef name);

/// Adds a global with `text` as a C string to the module of `symbols`.
mlir::LLVM::GlobalOp addString(mlir::SymbolTable &symbols, llvm::StringRef name,
                               llvm::StringRef text,
                               mlir::LLVM::Linkage linkage);

} // namespace tenon

#endif // TENON_CODEGEN_RUNTIMECALLS_H
