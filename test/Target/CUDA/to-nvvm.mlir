// DEFINE: %{schedule} = tensor-opt %s --tenon-to-linalg --tenon-form-kernels=accelerator=cuda --tenon-cuda-schedule=chip=sm_80
// RUN: %{schedule} --tenon-cuda-to-nvvm | FileCheck %s --check-prefix=NVVM
// RUN: tensor-opt %s --tenon-to-nvvm='chip=sm_80 keep_nvvm' | FileCheck %s --check-prefix=NVVM
// NVVM: gpu.launch_func @kernels::@kernel_0
// NVVM: gpu.module @kernels
// NVVM: llvm.func @kernel_0({{.*}}nvvm.kernel
// NVVM: nvvm.read.ptx.sreg.tid.x
// NVVM: llvm.intr.sqrt

// RUN: %{schedule} --tenon-cuda-to-nvvm --tenon-cuda-embed | FileCheck %s --check-prefix=PTX --implicit-check-not=gpu.module
// PTX: call @tenonCudaAllocate
// PTX: call @tenonCudaLaunch
// PTX: llvm.mlir.global external constant @tenon_cuda_image({{.*}}.target sm_80{{.*}}sqrt.rn.f32

// RUN: not %{schedule} --tenon-cuda-embed 2>&1 | FileCheck %s --check-prefix=EARLY
// EARLY: --tenon-cuda-embed does not take this 'gpu.func' op; run --tenon-cuda-to-nvvm first
func.func @main(%x: tensor<1024xf32>) -> tensor<1024xf32> {
  %0 = tenon.sqrt %x : tensor<1024xf32>
  return %0 : tensor<1024xf32>
}
