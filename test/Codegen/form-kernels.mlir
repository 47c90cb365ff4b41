// RUN: tensor-opt %s --split-input-file --tenon-to-linalg --tenon-form-kernels | FileCheck %s

// CHECK-LABEL: @chain_with_views
// CHECK: kernel.launch @kernel_0
// CHECK-NOT: kernel.launch
// CHECK: kernel.stage
// CHECK-NOT: kernel.stage
func.func @chain_with_views(%x: tensor<64x32xf32>, %bias: tensor<8xf32>) -> tensor<32x8x8xf32> {
  %0 = tenon.exp %x : (tensor<64x32xf32>) -> tensor<64x32xf32>
  %1 = tenon.permute %0 [1, 0] : tensor<64x32xf32> -> tensor<32x64xf32>
  %2 = tenon.reshape %1 [32, 8, 8] : tensor<32x64xf32> -> tensor<32x8x8xf32>
  %3 = tenon.add %2, %bias : (tensor<32x8x8xf32>, tensor<8xf32>) -> tensor<32x8x8xf32>
  %4 = tenon.gelu %3 tanh : tensor<32x8x8xf32> -> tensor<32x8x8xf32>
  return %4 : tensor<32x8x8xf32>
}

// -----

// CHECK-LABEL: @rows
// CHECK: kernel.buffer
// CHECK-NEXT: kernel.launch @kernel_0
// CHECK-NOT: kernel.launch
// CHECK: kernel.func @kernel_0({{.*}}) shared 1
func.func @rows(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %0 = tenon.neg %x : (tensor<?x?xf32>) -> tensor<?x?xf32>
  %1 = tenon.softmax %0 dim 1 : tensor<?x?xf32> -> tensor<?x?xf32>
  %2 = tenon.layer_norm %1 dim 1 : (tensor<?x?xf32>) -> tensor<?x?xf32>
  return %2 : tensor<?x?xf32>
}

// -----

// CHECK-LABEL: @epilogue_with_a_layout_change
// CHECK: kernel.launch @kernel_0
// CHECK-NOT: kernel.launch
// CHECK: kernel.stage matmul
// CHECK: math.tanh
func.func @epilogue_with_a_layout_change(%a: tensor<64x32xf32>, %b: tensor<32x48xf32>) -> tensor<8x48x8xf32> {
  %0 = tenon.matmul %a, %b : (tensor<64x32xf32>, tensor<32x48xf32>) -> tensor<64x48xf32>
  %1 = tenon.reshape %0 [8, 8, 48] : tensor<64x48xf32> -> tensor<8x8x48xf32>
  %2 = tenon.tanh %1 : (tensor<8x8x48xf32>) -> tensor<8x8x48xf32>
  %3 = tenon.permute %2 [0, 2, 1] : tensor<8x8x48xf32> -> tensor<8x48x8xf32>
  return %3 : tensor<8x48x8xf32>
}

// -----

// The scores are never whole in memory.
// CHECK-LABEL: @attention
// CHECK: kernel.buffer
// CHECK-NEXT: kernel.launch @kernel_0
// CHECK-NOT: kernel.launch
// CHECK-COUNT-2: kernel.stage matmul
!t = tensor<4x512x64xf32>
func.func @attention(%q: !t, %k: !t, %v: !t) -> !t {
  %0 = tenon.attention %q, %k, %v causal : (!t, !t, !t) -> !t
  return %0 : !t
}

// -----

// Each row needs every other row's result, so the two must not share a kernel.
// CHECK-LABEL: @rows_then_columns
// CHECK: kernel.launch @kernel_0
// CHECK: kernel.launch @kernel_1
!t = tensor<512x512xf32>
func.func @rows_then_columns(%x: !t) -> !t {
  %0 = tenon.sum %x [1] : !t -> tensor<512xf32>
  %1 = tenon.softmax %0 dim 0 : tensor<512xf32> -> tensor<512xf32>
  %2 = tenon.add %x, %1 : (!t, tensor<512xf32>) -> !t
  return %2 : !t
}

// -----

// CHECK-LABEL: @identical_kernels
// CHECK-COUNT-3: kernel.launch @kernel_0
// CHECK: kernel.func @kernel_0
// CHECK-NOT: kernel.func
!t = tensor<64x64xf32>
func.func @identical_kernels(%x: !t, %w: !t) -> !t {
  %0 = tenon.matmul %x, %w : (!t, !t) -> !t
  %1 = tenon.matmul %0, %w : (!t, !t) -> !t
  %2 = tenon.matmul %1, %w : (!t, !t) -> !t
  return %2 : !t
}
