#ifndef TENON_LIB_TARGET_CUDA_GPUSELECTION_H
#define TENON_LIB_TARGET_CUDA_GPUSELECTION_H

#include "tenon/Codegen/RuntimeCalls.h"

namespace tenon::cuda {

/// The GPU that an `on` attribute names, as the runtime takes it. There is none
/// for the host or another target.
std::optional<int64_t> getGpu(mlir::StringAttr on);

/// The runtime calls that `body` emits act on the GPU that `on` names. All
/// others act on the program's first.
void withGpu(mlir::ImplicitLocOpBuilder &b, mlir::SymbolTable &symbols,
             mlir::StringAttr on, llvm::function_ref<void()> body);

} // namespace tenon::cuda

#endif // TENON_LIB_TARGET_CUDA_GPUSELECTION_H
