// RUN: tensor-opt %s --split-input-file --tenon-to-linalg --tenon-form-kernels --tenon-cpu-schedule=cpu=x86-64-v4 | FileCheck %s

// The 16 rows of a square are prefetched, in the input and in the output.
// CHECK-LABEL: @long_rows
// CHECK-COUNT-32: memref.prefetch
// CHECK: vector.shuffle
func.func @long_rows(%x: tensor<512x512xf32>) -> tensor<512x512xf32> {
  %0 = tenon.permute %x [1, 0] : tensor<512x512xf32> -> tensor<512x512xf32>
  return %0 : tensor<512x512xf32>
}

// -----

// CHECK-LABEL: @short_rows
// CHECK-NOT: memref.prefetch
// CHECK: vector.shuffle
func.func @short_rows(%x: tensor<64x512xf32>) -> tensor<512x64xf32> {
  %0 = tenon.permute %x [1, 0] : tensor<64x512xf32> -> tensor<512x64xf32>
  return %0 : tensor<512x64xf32>
}
