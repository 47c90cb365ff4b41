#ifndef TENON_TARGET_CUDA_PASSES_TD
#define TENON_TARGET_CUDA_PASSES_TD

include "mlir/Pass/PassBase.td"

def CUDASchedulePass : Pass<"tenon-cuda-schedule", "::mlir::ModuleOp"> {
  let summary = "Maps kernels to blocks and threads";
  let description = [{
    Takes what `--tenon-form-kernels=gpu` leaves. Each kernel of the GPU becomes
    a `gpu.func` in one `gpu.module`, and the `kernel.func` that it was computes
    the grid and launches that. A transfer and `kernel.await_checks` become calls to
    the runtime.
  }];
  let options = [
    Option<"chip", "chip", "std::string", "", "sm_75, sm_80, sm_90 or sm_90a (default: the GPU that is present, or else sm_80)">,
    Option<"tf32", "tf32", "bool", "false", "Let f32 matmuls and convolutions round their operands to TF32">,
    Option<"tf32Matmuls", "tf32_matmuls", "bool", "false", "As `tf32`, for matmuls alone">,
    Option<"tf32Convolutions", "tf32_convolutions", "bool", "false", "As `tf32`, for convolutions alone">,
  ];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect", "::mlir::arith::ArithDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::gpu::GPUDialect", "::mlir::math::MathDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect", "::tenon::TenonDialect"
  ];
}

def CUDAToNVVMPass : Pass<"tenon-cuda-to-nvvm", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Lowers scheduled kernels to the NVVM and LLVM dialects";
  let description = [{
    Math that LLVM has no exact instruction for becomes a call to libdevice. A
    kernel marked `tenon.narrow_indices` computes its indices in 32 bits.
  }];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect", "::mlir::cf::ControlFlowDialect"
  ];
}

def CUDAEmbedPass : Pass<"tenon-cuda-embed", "::mlir::ModuleOp"> {
  let summary = "Compiles the kernels to PTX, and launches them through the runtime";
  let description = [{
    The `gpu.module` becomes the string `tenon_cuda_image`. Launches, and the
    allocations and constants of the GPU, become calls to the runtime.
  }];
  let options = [
    Option<"libdevice", "libdevice", "std::string", "",
           "The path of libdevice.10.bc (default: the first in CUDA_HOME, CUDA_PATH and /usr/local/cuda)">,
    Option<"emulated", "emulated", "bool", "false", "Stop at LLVM IR, which the emulator loads">,
    Option<"spareLibdevice", "spare_libdevice", "std::string", "", "The libdevice to use if no toolkit has one">,
  ];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect"];
}

#endif // TENON_TARGET_CUDA_PASSES_TD
