// RUN: tensor-opt %s --tenon-outline-kernels --remarks-filter-missed=copy --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func.func @main
// CHECK: kernel.launch @kernel_0(%arg0, %arg1, %arg3)
// CHECK: kernel.launch @kernel_0(%arg1, %arg2, %arg3)
// CHECK: kernel.launch @kernel_1(%arg2, %arg0)

// CHECK: kernel.func @kernel_0(%arg0: memref<?xf32>, %arg1: memref<?xf32>, %arg2: index) shared 1 {
// CHECK-NOT: copy_reason
// CHECK: kernel.func @kernel_1(%arg0: memref<?xf32>, %arg1: memref<?xf32>) shared 1 on "cuda" {
// CHECK-NEXT: arith.constant 4
// CHECK-NOT: kernel.func
!b = memref<?xf32>
func.func @main(%x: !b, %y: !b, %z: !b, %n: index) {
  %four = arith.constant 4 : index
  kernel.region shared 1 {
    %in = kernel.view %x[0] strides [1] : !b
    %out = kernel.view %y[0] strides [1] : !b
    // expected-remark @below {{the test says so}}
    kernel.stage parallel [%n] ins(%in) outs(%out) attributes {copy_reason = "the test says so"} {
    ^bb0(%a: f32):
      kernel.yield %a : f32
    }
  }
  kernel.region shared 1 {
    %in = kernel.view %y[0] strides [1] : !b
    %out = kernel.view %z[0] strides [1] : !b
    kernel.stage parallel [%n] ins(%in) outs(%out) {
    ^bb0(%a: f32):
      kernel.yield %a : f32
    }
  }
  kernel.region shared 1 on "cuda" {
    %in = kernel.view %z[0] strides [1] : !b
    %out = kernel.view %x[0] strides [1] : !b
    kernel.stage parallel [%four] ins(%in) outs(%out) {
    ^bb0(%a: f32):
      kernel.yield %a : f32
    }
  }
  return
}
