// DEFINE: %{lower} = tensor-opt %s --split-input-file --tenon-to-linalg --tenon-form-kernels
// RUN: %{lower} --tenon-cpu-schedule=cpu=x86-64 | FileCheck %s -D#WIDTH=4 -D#VECTORS=2
// RUN: %{lower} --tenon-cpu-schedule=cpu=x86-64-v3 | FileCheck %s -D#WIDTH=8 -D#VECTORS=2
// RUN: %{lower} --tenon-cpu-schedule=cpu=x86-64-v4 | FileCheck %s -D#WIDTH=16 -D#VECTORS=4

// CHECK-LABEL: @small_with_a_tail
// CHECK-NOT: scf.forall
// CHECK: vector.load {{.*}} vector<[[#mul(WIDTH, 4)]]xf32>
// CHECK: math.exp {{.*}} vector<[[#mul(WIDTH, 4)]]xf32>
// CHECK: vector.maskedload
// CHECK: vector.maskedstore
func.func @small_with_a_tail(%x: tensor<99xf32>) -> tensor<99xf32> {
  %0 = tenon.exp %x : (tensor<99xf32>) -> tensor<99xf32>
  return %0 : tensor<99xf32>
}

// -----

// CHECK-LABEL: @large_transpose
// CHECK: scf.forall
// CHECK: vector.shuffle
// CHECK-NOT: memref.load
func.func @large_transpose(%x: tensor<512x512xf32>) -> tensor<512x512xf32> {
  %0 = tenon.permute %x [1, 0] : tensor<512x512xf32> -> tensor<512x512xf32>
  return %0 : tensor<512x512xf32>
}

// -----

// CHECK-LABEL: @product
// CHECK: call @kernel_0_pack
// CHECK: call @kernel_0(
// CHECK: scf.forall
// CHECK: call @panel_product_f32x[[#mul(WIDTH,VECTORS)]]
// CHECK: func.func private @panel_product
// CHECK-COUNT-12: vector.fma {{.*}} vector<[[#WIDTH]]xf32>
!t = tensor<1024x1024xf32>
func.func @product(%a: !t, %b: !t) -> !t {
  %0 = tenon.matmul %a, %b : (!t, !t) -> !t
  return %0 : !t
}
