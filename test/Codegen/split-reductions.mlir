// RUN: tensor-opt %s --tenon-to-linalg --tenon-fuse --tenon-split-reductions | FileCheck %s --check-prefixes=CHECK,CPU --implicit-check-not=kernel.stage
// RUN: tensor-opt %s --tenon-to-linalg --tenon-fuse=accelerator=cuda --tenon-split-reductions | FileCheck %s --check-prefixes=CHECK,GPU --implicit-check-not=kernel.stage

// Equal parts, what is left, and then their results.
// CHECK-LABEL: @one_result
// CHECK: kernel.buffer [13]
// CHECK: kernel.stage partial parallel [12] reduction [8192]
// CHECK: kernel.view %{{.*}}[98304] strides [1]
// CHECK: kernel.stage parallel [] reduction [1696]
// CHECK: kernel.stage parallel [] reduction [13]
func.func @one_result(%x: tensor<100000xf32>) -> tensor<f32> {
  %0 = tenon.sum %x [0] : tensor<100000xf32> -> tensor<f32>
  return %0 : tensor<f32>
}

// CHECK-LABEL: @short
// CHECK: kernel.stage parallel [] reduction [1000]
func.func @short(%x: tensor<1000xf32>) -> tensor<f32> {
  %0 = tenon.sum %x [0] : tensor<1000xf32> -> tensor<f32>
  return %0 : tensor<f32>
}

// Enough rows for a CPU's threads are too few for a GPU's.
// CHECK-LABEL: @some_rows
// CPU: kernel.stage parallel [16] reduction [65536]
// GPU: kernel.stage partial parallel [8, 16] reduction [8192]
// GPU: kernel.stage parallel [16] reduction [8]
func.func @some_rows(%x: tensor<16x65536xf32>) -> tensor<16xf32> {
  %0 = tenon.amax %x [1] : tensor<16x65536xf32> -> tensor<16xf32>
  return %0 : tensor<16xf32>
}

// A matmul with few tiles has its K split, and each part is still a matmul.
// CHECK-LABEL: @long_matmul
// CPU: kernel.stage matmul partial parallel [16, 8, 32] reduction [1024]
// CPU: kernel.stage parallel [256] reduction [16]
// GPU: kernel.stage matmul partial parallel [32, 8, 32] reduction [512]
// GPU: kernel.stage parallel [256] reduction [32]
func.func @long_matmul(%a: tensor<8x16384xf32>, %b: tensor<16384x32xf32>) -> tensor<8x32xf32> {
  %0 = tenon.matmul %a, %b : (tensor<8x16384xf32>, tensor<16384x32xf32>) -> tensor<8x32xf32>
  return %0 : tensor<8x32xf32>
}

// CHECK-LABEL: @wide_matmul
// CHECK: kernel.stage matmul parallel [8, 8192] reduction [16384]
func.func @wide_matmul(%a: tensor<8x16384xf32>, %b: tensor<16384x8192xf32>) -> tensor<8x8192xf32> {
  %0 = tenon.matmul %a, %b : (tensor<8x16384xf32>, tensor<16384x8192xf32>) -> tensor<8x8192xf32>
  return %0 : tensor<8x8192xf32>
}
