// How generated code meets the runtime, whose side is in Runtime/ABI.h.

#ifndef TENON_LIB_TARGET_CPU_RUNTIMECALLS_H
#define TENON_LIB_TARGET_CPU_RUNTIMECALLS_H

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"

namespace tenon::cpu {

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

/// Adds the entry point `name`, which calls `function`.
void addEntryPoint(mlir::LLVM::LLVMFuncOp function, llvm::StringRef name);

} // namespace tenon::cpu

#endif // TENON_LIB_TARGET_CPU_RUNTIMECALLS_H
