#ifndef TENON_LIB_TARGET_CUDA_IMAGE_H
#define TENON_LIB_TARGET_CUDA_IMAGE_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace tenon::cuda {

/// The text that a driver loads: PTX, or for the emulator the optimized LLVM IR
/// that PTX would be made from, in base 64.
llvm::FailureOr<std::string> buildImage(mlir::gpu::GPUModuleOp kernels,
                                        std::string libdevice, bool emulated);

/// The first copy in the toolkits that the environment names, in the usual one,
/// and at `spare`. With none, it is where the first would be.
std::string findLibdevice(llvm::StringRef spare);

} // namespace tenon::cuda

#endif // TENON_LIB_TARGET_CUDA_IMAGE_H
