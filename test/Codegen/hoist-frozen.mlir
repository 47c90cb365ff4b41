// RUN: tensor-opt %s --tenon-to-linalg --tenon-fuse --tenon-hoist-frozen | FileCheck %s

!m = tensor<8x8xf32>

// CHECK-LABEL: @weights_alone
// CHECK: kernel.buffer [64] frozen
// CHECK: kernel.region shared 1 frozen {
// CHECK: math.tanh
// CHECK: kernel.region shared 2 {
func.func @weights_alone(%x: !m, %w: !m {tenon.frozen}) -> !m {
  %0 = tenon.tanh %w : !m
  %1 = tenon.matmul %x, %0 : (!m, !m) -> !m
  return %1 : !m
}

// The caller owns a result, so it is a copy of the frozen buffer.
// CHECK-LABEL: @returned
// CHECK: kernel.region shared 2 frozen {
// CHECK: kernel.stage matmul
// CHECK: kernel.region shared 1 {
// CHECK: copy_reason
func.func @returned(%w: !m {tenon.frozen}) -> !m {
  %0 = tenon.matmul %w, %w : (!m, !m) -> !m
  return %0 : !m
}

// CHECK-LABEL: @with_a_number
// CHECK-NOT: {{ frozen }}
func.func @with_a_number(%x: !m, %w: !m {tenon.frozen}, %scale: f64) -> !m {
  %0 = tenon.mul %w, %scale : (!m, f64) -> !m
  %1 = tenon.matmul %x, %0 : (!m, !m) -> !m
  return %1 : !m
}

// CHECK-LABEL: @dynamic
// CHECK-NOT: {{ frozen }}
func.func @dynamic(%x: !m, %w: tensor<8x?xf32> {tenon.frozen}) -> tensor<8x?xf32> {
  %0 = tenon.tanh %w : tensor<8x?xf32>
  %1 = tenon.matmul %x, %0 : (!m, tensor<8x?xf32>) -> tensor<8x?xf32>
  return %1 : tensor<8x?xf32>
}
