// RUN: tensor-opt %s --tenon-decompose --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: @softmax_rounds_once
// CHECK: tenon.cast %arg0 : tensor<2x8xbf16> -> tensor<2x8xf32>
// CHECK: tenon.amax {{.*}} loc("tenon.softmax"
// CHECK: tenon.exp
// CHECK: tenon.sum
// CHECK: tenon.mul
// CHECK-NEXT: tenon.cast %{{.*}} : tensor<2x8xf32> -> tensor<2x8xbf16>
func.func @softmax_rounds_once(%x: tensor<2x8xbf16>) -> tensor<2x8xbf16> {
  %0 = tenon.softmax %x dim 1 : tensor<2x8xbf16> -> tensor<2x8xbf16>
  return %0 : tensor<2x8xbf16>
}

// Eager special-cases a number as the exponent, but no tensor.
// CHECK-LABEL: @powers
// CHECK: tenon.sqrt %arg0
// CHECK: tenon.pow
func.func @powers(%x: tensor<2xf32>) -> tensor<2xf32> {
  %number = arith.constant 0.5 : f64
  %tensor = tenon.constant dense<0.5> : tensor<f32>
  %0 = tenon.pow %x, %number : (tensor<2xf32>, f64) -> tensor<2xf32>
  %1 = tenon.pow %0, %tensor : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}

// The variance of f32 accumulates in f64, and each result rounds once.
// CHECK-LABEL: @moments
// CHECK: tenon.cast %arg0 : {{.*}} -> tensor<4x8xf64>
// CHECK: tenon.sqrt {{.*}} -> tensor<4xf64>
// CHECK-COUNT-3: tenon.cast {{.*}} -> tensor<4xf32>
!row = tensor<4xf32>
func.func @moments(%x: tensor<4x8xf32>) -> (!row, !row, !row) {
  %0:3 = tenon.moments %x [1] {correction = 0.0} : tensor<4x8xf32> -> !row, !row, !row
  return %0#0, %0#1, %0#2 : !row, !row, !row
}
