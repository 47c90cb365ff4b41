// How generated code meets the runtime, whose side is in Runtime/ABI.h.

#ifndef TENON_LIB_TARGET_CPU_RUNTIMECALLS_H
#define TENON_LIB_TARGET_CPU_RUNTIMECALLS_H

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"

namespace tenon::cpu {

/// An `llvm.call`, whose callee it declares in the module around `at`.
mlir::Value callRuntime(mlir::OpBuilder &b, mlir::Operation *at,
                        llvm::StringRef name, mlir::ValueRange operands,
                        mlir::SymbolTableCollection &symbols,
                        mlir::Type result = {});

/// Before the conversion: each `scf.forall` becomes the call of a task
/// function, which takes a task's number where the call passes the number of
/// tasks. Returns the names of those functions.
llvm::DenseSet<mlir::StringAttr> outlineParallelLoops(mlir::ModuleOp module);
/// After the conversion: makes the calls of `tasks` go through the runtime's
/// threads.
void launchParallelCalls(mlir::ModuleOp module,
                         const llvm::DenseSet<mlir::StringAttr> &tasks);

/// Lowers `tenon.check`, and `memref.alloca` as scratch memory.
void populateRuntimePatterns(const mlir::LLVMTypeConverter &converter,
                             mlir::RewritePatternSet &patterns,
                             mlir::SymbolTableCollection &symbols);

struct ExternalFunction {
  mlir::OwningOpRef<mlir::func::FuncOp> declaration;
  /// Its name, as a C string.
  mlir::LLVM::GlobalOp name;
};
using ExternalFunctions = llvm::DenseMap<mlir::StringAttr, ExternalFunction>;
/// Before the conversion: takes the `tenon.external` functions from the module.
ExternalFunctions takeExternalFunctions(mlir::ModuleOp module);
void populateExternalCallPatterns(const mlir::LLVMTypeConverter &converter,
                                  mlir::RewritePatternSet &patterns,
                                  const ExternalFunctions &externals,
                                  mlir::SymbolTableCollection &symbols);

/// Adds the entry point `name`, which calls `function`.
void addEntryPoint(mlir::LLVM::LLVMFuncOp function, llvm::StringRef name);

} // namespace tenon::cpu

#endif // TENON_LIB_TARGET_CPU_RUNTIMECALLS_H
