// RUN: tensor-opt %s --tenon-to-linalg --tenon-form-kernels --tenon-cpu-schedule=cpu=x86-64-v3 | FileCheck %s

// The packed filter has 16 elements for each channel and feature where Winograd's form
// is chosen, and otherwise 9.

// CHECK-LABEL: func.func @frozen
// CHECK: kernel.buffer [16384] frozen
func.func @frozen(%x: tensor<1x32x16x16xf32>, %w: tensor<32x32x3x3xf32> {tenon.frozen}) -> tensor<1x32x16x16xf32> {
  %0 = tenon.convolution %x, %w stride [1, 1] padding [1, 1] dilation [1, 1]
      : (tensor<1x32x16x16xf32>, tensor<32x32x3x3xf32>) -> tensor<1x32x16x16xf32>
  return %0 : tensor<1x32x16x16xf32>
}

// CHECK-LABEL: func.func @not_frozen
// CHECK: kernel.buffer [9216] :
func.func @not_frozen(%x: tensor<1x32x16x16xf32>, %w: tensor<32x32x3x3xf32>) -> tensor<1x32x16x16xf32> {
  %0 = tenon.convolution %x, %w stride [1, 1] padding [1, 1] dilation [1, 1]
      : (tensor<1x32x16x16xf32>, tensor<32x32x3x3xf32>) -> tensor<1x32x16x16xf32>
  return %0 : tensor<1x32x16x16xf32>
}

// CHECK-LABEL: func.func @strided
// CHECK: kernel.buffer [9216] frozen
func.func @strided(%x: tensor<1x32x16x16xf32>, %w: tensor<32x32x3x3xf32> {tenon.frozen}) -> tensor<1x32x8x8xf32> {
  %0 = tenon.convolution %x, %w stride [2, 2] padding [1, 1] dilation [1, 1]
      : (tensor<1x32x16x16xf32>, tensor<32x32x3x3xf32>) -> tensor<1x32x8x8xf32>
  return %0 : tensor<1x32x8x8xf32>
}

// CHECK-LABEL: func.func @few_channels
// CHECK: kernel.buffer [864] frozen
func.func @few_channels(%x: tensor<1x3x16x16xf32>, %w: tensor<32x3x3x3xf32> {tenon.frozen}) -> tensor<1x32x16x16xf32> {
  %0 = tenon.convolution %x, %w stride [1, 1] padding [1, 1] dilation [1, 1]
      : (tensor<1x3x16x16xf32>, tensor<32x3x3x3xf32>) -> tensor<1x32x16x16xf32>
  return %0 : tensor<1x32x16x16xf32>
}
