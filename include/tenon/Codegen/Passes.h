#ifndef TENON_CODEGEN_PASSES_H
#define TENON_CODEGEN_PASSES_H

#include "mlir/Pass/Pass.h"

namespace tenon {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tenon/Codegen/Passes.h.inc"

/// `--tenon-form-kernels`: from linalg on tensors to outlined kernels. Work
/// that is not placed on the host runs on the target `accelerator`, if one is
/// named.
void buildFormKernelsPipeline(mlir::OpPassManager &passes,
                              llvm::StringRef accelerator = {});

/// Fails with an error unless `module` is what that pipeline leaves.
llvm::LogicalResult requireOutlined(const mlir::Pass &pass,
                                    mlir::Operation *module);

} // namespace tenon

#endif // TENON_CODEGEN_PASSES_H
