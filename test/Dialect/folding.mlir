// RUN: tensor-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @lossless_casts
// CHECK-NEXT: tenon.cast %arg0 : tensor<2xf16> -> tensor<2xf64>
// CHECK-NEXT: return %arg0
func.func @lossless_casts(%x: tensor<2xf16>) -> (tensor<2xf16>, tensor<2xf64>) {
  %wide = tenon.cast %x : tensor<2xf16> -> tensor<2xf32>
  %0 = tenon.cast %wide : tensor<2xf32> -> tensor<2xf16>
  %1 = tenon.cast %wide : tensor<2xf32> -> tensor<2xf64>
  return %0, %1 : tensor<2xf16>, tensor<2xf64>
}

// CHECK-LABEL: @lossy_casts_stay
// CHECK-COUNT-4: tenon.cast
func.func @lossy_casts_stay(%x: tensor<2xf32>, %n: tensor<2xi32>) -> (tensor<2xf32>, tensor<2xf64>) {
  %narrow = tenon.cast %x : tensor<2xf32> -> tensor<2xf16>
  %0 = tenon.cast %narrow : tensor<2xf16> -> tensor<2xf32>
  %rounded = tenon.cast %n : tensor<2xi32> -> tensor<2xf32>
  %1 = tenon.cast %rounded : tensor<2xf32> -> tensor<2xf64>
  return %0, %1 : tensor<2xf32>, tensor<2xf64>
}

// CHECK-LABEL: @constants_follow_promotion
// CHECK-DAG: %[[WRAPPED:.*]] = tenon.constant dense<[44, 101]> : tensor<2xui8>
// CHECK-DAG: %[[RIGHT:.*]] = tenon.constant dense<1.000000e+03> : tensor<1xf16>
// CHECK-DAG: %[[LEFT:.*]] = tenon.constant dense<0x7C00> : tensor<1xf16>
// CHECK-DAG: %[[QUOTIENT:.*]] = tenon.constant dense<[2.000000e+00, 0.00999999977]> : tensor<2xf32>
// CHECK: return %[[WRAPPED]], %[[RIGHT]], %[[LEFT]], %[[QUOTIENT]]
func.func @constants_follow_promotion() -> (tensor<2xui8>, tensor<1xf16>, tensor<1xf16>, tensor<2xf32>) {
  %bytes = tenon.constant dense<[200, 1]> : tensor<2xui8>
  %small = tenon.constant dense<0.01> : tensor<1xf16>
  %hundred = arith.constant 100 : i64
  %large = arith.constant 1.0e5 : f64
  %0 = tenon.add %bytes, %hundred : (tensor<2xui8>, i64) -> tensor<2xui8>
  %1 = tenon.mul %small, %large : (tensor<1xf16>, f64) -> tensor<1xf16>
  %2 = tenon.mul %large, %small : (f64, tensor<1xf16>) -> tensor<1xf16>
  %3 = tenon.div %bytes, %hundred : (tensor<2xui8>, i64) -> tensor<2xf32>
  return %0, %1, %2, %3 : tensor<2xui8>, tensor<1xf16>, tensor<1xf16>, tensor<2xf32>
}

// CHECK-LABEL: @what_would_raise_stays
// CHECK: tenon.full
func.func @what_would_raise_stays() -> tensor<2xi8> {
  %large = arith.constant 300 : i64
  %0 = tenon.full [2], %large : i64 -> tensor<2xi8>
  return %0 : tensor<2xi8>
}

// CHECK-LABEL: @shape_ops_cancel
// CHECK-NEXT: return %arg0, %arg0
func.func @shape_ops_cancel(%x: tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2x3xf32>) {
  %t = tenon.permute %x [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
  %0 = tenon.permute %t [1, 0] : tensor<3x2xf32> -> tensor<2x3xf32>
  %flat = tenon.reshape %x [6] : tensor<2x3xf32> -> tensor<6xf32>
  %1 = tenon.reshape %flat [2, 3] : tensor<6xf32> -> tensor<2x3xf32>
  return %0, %1 : tensor<2x3xf32>, tensor<2x3xf32>
}

// CHECK-LABEL: @a_square_transpose_stays
// CHECK-NEXT: tenon.permute
func.func @a_square_transpose_stays(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %0 = tenon.permute %x [1, 0] : tensor<2x2xf32> -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}
