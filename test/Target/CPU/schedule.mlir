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

// CHECK-LABEL: @matmul
// CHECK: kernel.launch @kernel_0_pack
// CHECK: kernel.launch @kernel_0(
// CHECK: scf.forall
// CHECK: kernel.call @microkernel_f32x[[#mul(WIDTH,VECTORS)]]
// CHECK: kernel.func @microkernel
// CHECK-COUNT-12: vector.fma {{.*}} vector<[[#WIDTH]]xf32>
!t = tensor<1024x1024xf32>
func.func @matmul(%a: !t, %b: !t) -> !t {
  %0 = tenon.matmul %a, %b : (!t, !t) -> !t
  return %0 : !t
}

// -----

// Too few columns for a tile: dot products, with no packing.
// CHECK-LABEL: @matrix_vector
// CHECK-NOT: microkernel
// CHECK: arith.mulf {{.*}} vector<
// CHECK-NOT: microkernel
func.func @matrix_vector(%a: tensor<512x512xf32>, %x: tensor<512xf32>) -> tensor<512xf32> {
  %0 = tenon.matmul %a, %x : (tensor<512x512xf32>, tensor<512xf32>) -> tensor<512xf32>
  return %0 : tensor<512xf32>
}

// -----

// Vectors run along a row, and shuffles end its sum.
// CHECK-LABEL: @row_sums
// CHECK: arith.addf {{.*}} vector<
// CHECK: vector.shuffle
func.func @row_sums(%x: tensor<64x512xf32>) -> tensor<64xf32> {
  %0 = tenon.sum %x [1] : tensor<64x512xf32> -> tensor<64xf32>
  return %0 : tensor<64xf32>
}

// -----

// Each lane has a column of its own.
// CHECK-LABEL: @column_sums
// CHECK-NOT: vector.shuffle
// CHECK: vector.store
// CHECK-NOT: vector.shuffle
func.func @column_sums(%x: tensor<64x512xf32>) -> tensor<512xf32> {
  %0 = tenon.sum %x [0] : tensor<64x512xf32> -> tensor<512xf32>
  return %0 : tensor<512xf32>
}

// -----

// CHECK-LABEL: @scan
// CHECK-NOT: kernel.serial
// CHECK: scf.for
// CHECK: memref.store
func.func @scan(%x: tensor<8x64xi64>) -> tensor<8x64xi64> {
  %0 = tenon.cumsum %x dim 1 : tensor<8x64xi64>
  return %0 : tensor<8x64xi64>
}
