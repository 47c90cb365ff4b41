#ifndef TENON_LIB_COMPILER_SIGNATURE_H
#define TENON_LIB_COMPILER_SIGNATURE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "tenon/Runtime/Function.h"

namespace tenon {

/// What a caller must pass to each public function and gets back, before any
/// lowering or after `--tenon-to-linalg`.
llvm::LogicalResult getSignatures(mlir::ModuleOp module,
                                  std::vector<runtime::Signature> &signatures);

} // namespace tenon

#endif // TENON_LIB_COMPILER_SIGNATURE_H
