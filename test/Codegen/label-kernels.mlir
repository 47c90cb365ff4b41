// RUN: tensor-opt %s --tenon-to-linalg --tenon-form-kernels --tenon-plan-buffers --tenon-label-kernels | FileCheck %s

// CHECK-LABEL: func.func @main
// CHECK:      call @tenonEnterKernel
// CHECK-NEXT: call @kernel_0
// CHECK:      llvm.mlir.global {{.*}}"kernel_0: exp, sum\00"
func.func @main(%x: tensor<4x8xf32>) -> tensor<4xf32> {
  %0 = tenon.exp %x : (tensor<4x8xf32>) -> tensor<4x8xf32>
  %1 = tenon.sum %0 [1] : tensor<4x8xf32> -> tensor<4xf32>
  return %1 : tensor<4xf32>
}
