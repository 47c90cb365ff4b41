#ifndef TENON_TARGET_CUDA_PASSES_H
#define TENON_TARGET_CUDA_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::gpu {
class GPUModuleOp;
} // namespace mlir::gpu

namespace tenon {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tenon/Target/CUDA/Passes.h.inc"

} // namespace tenon

#endif // TENON_TARGET_CUDA_PASSES_H
