// RUN: tensor-opt %s --canonicalize --tenon-explicit-promotion --canonicalize --tenon-convert-to-linalg="keep_checks keep_structured" | FileCheck %s

!i = tensor<6xi64>

// CHECK-LABEL: @sorted_positions
// CHECK-NOT: out of range
func.func @sorted_positions(%keys: !i, %table: tensor<3xf32>) -> tensor<6xf32> {
  %two = arith.constant 2 : i64
  %0 = tenon.argsort %keys dim 0 : !i
  %1 = tenon.floor_div %0, %two : (!i, i64) -> !i
  %2 = tenon.index_select %table, %1 dim 0 : (tensor<3xf32>, !i) -> tensor<6xf32>
  return %2 : tensor<6xf32>
}

// CHECK-LABEL: @clamped
// CHECK-NOT: out of range
func.func @clamped(%index: !i, %table: tensor<3xf32>) -> tensor<6xf32> {
  %zero = arith.constant 0 : i64
  %two = arith.constant 2 : i64
  %0 = tenon.clamp %index min %zero max %two : (!i, i64, i64) -> !i
  %1 = tenon.index_select %table, %0 dim 0 : (tensor<3xf32>, !i) -> tensor<6xf32>
  return %1 : tensor<6xf32>
}

// CHECK-LABEL: @clamped_too_high
// CHECK: out of range
func.func @clamped_too_high(%index: !i, %table: tensor<2xf32>) -> tensor<6xf32> {
  %zero = arith.constant 0 : i64
  %two = arith.constant 2 : i64
  %0 = tenon.clamp %index min %zero max %two : (!i, i64, i64) -> !i
  %1 = tenon.index_select %table, %0 dim 0 : (tensor<2xf32>, !i) -> tensor<6xf32>
  return %1 : tensor<6xf32>
}

// CHECK-LABEL: @positions_of_a_longer_tensor
// CHECK: out of range
func.func @positions_of_a_longer_tensor(%keys: !i, %table: tensor<5xf32>) -> tensor<6xf32> {
  %0 = tenon.argsort %keys dim 0 : !i
  %1 = tenon.index_select %table, %0 dim 0 : (tensor<5xf32>, !i) -> tensor<6xf32>
  return %1 : tensor<6xf32>
}
