// RUN: tensor-opt %s --tenon-to-linalg --tenon-form-kernels --tenon-cpu-schedule --tenon-plan-buffers --tenon-label-kernels | FileCheck %s

// CHECK-LABEL: func.func @main
// CHECK:      call @tenonEnterKernel
// CHECK-NEXT: kernel.launch @kernel_0
func.func @main(%x: tensor<4x8xf32>) -> tensor<4xf32> {
  %0 = tenon.exp %x : (tensor<4x8xf32>) -> tensor<4x8xf32>
  %1 = tenon.sum %0 [1] : tensor<4x8xf32> -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

// A microkernel's call is no launch.
// CHECK:     kernel.func @kernel_1
// CHECK-NOT: call @tenonEnterKernel
// CHECK:     kernel.call @microkernel
// CHECK:     llvm.mlir.global {{.*}}"kernel_0: exp, sum\00"
func.func @matmul(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %0 = tenon.matmul %x, %x : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  return %0 : tensor<64x64xf32>
}
