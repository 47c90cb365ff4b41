// RUN: tensor-opt %s --tenon-recognize-quantization | FileCheck %s

!x = tensor<3x64xf32>
!w = tensor<8x2x32xf32>
!p = tensor<8x2x1xf32>
!r = tensor<3x8xf32>

// CHECK-LABEL: @groups_of_nibbles
// CHECK-NOT: tenon.sub
// CHECK: tenon.quantized_matmul %arg0, %arg1 nibbles scale %{{[0-9]+}} :
func.func @groups_of_nibbles(
    %x: !x, %q: tensor<8x2x32xi8> {tenon.frozen, tenon.value_range = array<i64: -8, 7>}, %scale: !p,
    %zero: tensor<8x2x1xi8> {tenon.frozen, tenon.value_range = array<i64: 0, 0>}) -> !r {
  %0 = tenon.cast %q : tensor<8x2x32xi8> -> !w
  %1 = tenon.sub %0, %zero : (!w, tensor<8x2x1xi8>) -> !w
  %2 = tenon.mul %1, %scale : (!w, !p) -> !w
  %3 = tenon.reshape %2 [8, 64] : !w -> tensor<8x64xf32>
  %4 = tenon.permute %3 [1, 0] : tensor<8x64xf32> -> tensor<64x8xf32>
  %5 = tenon.matmul %x, %4 : (!x, tensor<64x8xf32>) -> !r
  return %5 : !r
}

// CHECK-LABEL: @one_scale_for_all_of_k
// CHECK: tenon.matmul {{.*}} -> tensor<3x8xi32>
// CHECK: tenon.sum
// CHECK-NOT: tenon.matmul
func.func @one_scale_for_all_of_k(%x: tensor<3x64xui8>, %step: f64, %q: tensor<64x8xi8>, %scale: tensor<8xf32>) -> !r {
  %zero = arith.constant 3 : i64
  %0 = tenon.cast %x : tensor<3x64xui8> -> !x
  %1 = tenon.sub %0, %zero : (!x, i64) -> !x
  %2 = tenon.mul %1, %step : (!x, f64) -> !x
  %3 = tenon.mul %scale, %q : (tensor<8xf32>, tensor<64x8xi8>) -> tensor<64x8xf32>
  %4 = tenon.matmul %2, %3 : (!x, tensor<64x8xf32>) -> !r
  return %4 : !r
}

// CHECK-LABEL: @a_difference_that_wraps
// CHECK: tenon.matmul {{.*}} -> tensor<3x8xf32>
func.func @a_difference_that_wraps(%x: !x, %q: tensor<64x8xui8>, %zero: tensor<8xui8>) -> !r {
  %0 = tenon.sub %q, %zero : (tensor<64x8xui8>, tensor<8xui8>) -> tensor<64x8xui8>
  %1 = tenon.cast %0 : tensor<64x8xui8> -> tensor<64x8xf32>
  %2 = tenon.matmul %x, %1 : (!x, tensor<64x8xf32>) -> !r
  return %2 : !r
}

// CHECK-LABEL: @rounded_activations_stay_floats
// CHECK: %[[X:.*]] = tenon.mul %arg0
// CHECK: tenon.quantized_matmul %[[X]]
func.func @rounded_activations_stay_floats(%x: tensor<3x64xi8>, %q: tensor<64x8xi8>, %scale: tensor<1xbf16>)
    -> tensor<3x8xbf16> {
  %0 = tenon.mul %x, %scale : (tensor<3x64xi8>, tensor<1xbf16>) -> tensor<3x64xbf16>
  %1 = tenon.mul %q, %scale : (tensor<64x8xi8>, tensor<1xbf16>) -> tensor<64x8xbf16>
  %2 = tenon.matmul %0, %1 : (tensor<3x64xbf16>, tensor<64x8xbf16>) -> tensor<3x8xbf16>
  return %2 : tensor<3x8xbf16>
}

// CHECK-LABEL: @convolution
// CHECK: tenon.pad {{.*}} -> tensor<1x7x7x2xui8>
// CHECK: tenon.convolution {{.*}} padding [0, 0] {{.*}} -> tensor<1x4x5x5xi32>
func.func @convolution(%x: tensor<1x2x5x5xi8>, %step: f64, %q: tensor<4x2x3x3xi8>, %scale: tensor<4x1x1x1xf32>)
    -> tensor<1x4x5x5xf32> {
  %0 = tenon.mul %x, %step : (tensor<1x2x5x5xi8>, f64) -> tensor<1x2x5x5xf32>
  %1 = tenon.mul %q, %scale : (tensor<4x2x3x3xi8>, tensor<4x1x1x1xf32>) -> tensor<4x2x3x3xf32>
  %2 = tenon.convolution %0, %1 stride [1, 1] padding [1, 1] dilation [1, 1]
      : (tensor<1x2x5x5xf32>, tensor<4x2x3x3xf32>) -> tensor<1x4x5x5xf32>
  return %2 : tensor<1x4x5x5xf32>
}

// A zero point that was a byte still is one, whatever wider types it has passed through.
// CHECK-LABEL: @widened_zero_point
// CHECK: tenon.matmul {{.*}} -> tensor<2x4xi32>
func.func @widened_zero_point(%x: tensor<2x8xui8>, %zero: tensor<1xui8>, %w: tensor<8x4xi8>) -> tensor<2x4xf32> {
  %0 = tenon.cast %zero : tensor<1xui8> -> tensor<1xi64>
  %1 = tenon.reshape %0 [] : tensor<1xi64> -> tensor<i64>
  %2 = tenon.cast %1 : tensor<i64> -> tensor<f32>
  %3 = tenon.cast %x : tensor<2x8xui8> -> tensor<2x8xf32>
  %4 = tenon.sub %3, %2 : (tensor<2x8xf32>, tensor<f32>) -> tensor<2x8xf32>
  %5 = tenon.cast %w : tensor<8x4xi8> -> tensor<8x4xf32>
  %6 = tenon.matmul %4, %5 : (tensor<2x8xf32>, tensor<8x4xf32>) -> tensor<2x4xf32>
  return %6 : tensor<2x4xf32>
}
