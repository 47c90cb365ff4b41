// RUN: tensor-opt %s --tenon-fast-math --canonicalize | FileCheck %s
// RUN: tensor-opt %s --tenon-to-linalg=fast_math | FileCheck %s
// RUN: tensor-opt %s --tenon-to-linalg | FileCheck %s --check-prefix=EXACT

// CHECK-LABEL: @plus_zero
// CHECK-NEXT: return %arg0
// EXACT: arith.addf
func.func @plus_zero(%x: tensor<4xf32>) -> tensor<4xf32> {
  %zero = arith.constant 0.0 : f64
  %0 = tenon.add %x, %zero : (tensor<4xf32>, f64) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: @times_zero
// CHECK: {{tenon.full_like %arg0|constant dense<0.0+e.00> : tensor<4xf32>}}
// CHECK-NOT: mul
// EXACT: arith.mulf
func.func @times_zero(%x: tensor<4xf32>) -> tensor<4xf32> {
  %zero = arith.constant 0 : i64
  %0 = tenon.mul %x, %zero : (tensor<4xf32>, i64) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
