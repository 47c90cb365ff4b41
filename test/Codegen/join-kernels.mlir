// RUN: tensor-opt %s --tenon-to-linalg --tenon-fuse --tenon-split-reductions --tenon-join-kernels --remarks-filter-missed=fusion --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=kernel.region

!m = tensor<512x512xf32>
!v = tensor<512xf32>

// CHECK-LABEL: @epilogue
// CHECK: kernel.region shared 2
// CHECK: kernel.stage matmul parallel [512, 512]
// CHECK: kernel.stage parallel [512, 512]
func.func @epilogue(%x: !m) -> !m {
  %0 = tenon.matmul %x, %x : (!m, !m) -> !m
  %1 = tenon.tanh %0 : !m
  return %1 : !m
}

// The loop of the exponentials is split, to share its rows with the sum.
// CHECK-LABEL: @rows
// CHECK: kernel.region shared 1
// CHECK: kernel.stage parallel [512, 512]
// CHECK: kernel.stage parallel [512] reduction [512]
func.func @rows(%x: !m) -> (!m, !v) {
  %0 = tenon.exp %x : !m
  %1 = tenon.sum %0 [1] : !m -> !v
  return %0, %1 : !m, !v
}

// CHECK-LABEL: @prologue
// CHECK-COUNT-2: kernel.region
func.func @prologue(%x: !m) -> !m {
  %0 = tenon.tanh %x : !m
  // expected-remark @below {{a matmul or a convolution reads its operands from memory}}
  %1 = tenon.matmul %0, %x : (!m, !m) -> !m
  return %1 : !m
}

// CHECK-LABEL: @columns_of_a_matmul
// CHECK-COUNT-2: kernel.region
func.func @columns_of_a_matmul(%x: !m) -> !v {
  %0 = tenon.matmul %x, %x : (!m, !m) -> !m
  // expected-remark @below {{it needs several rows of a matmul's result at once}}
  %1 = tenon.sum %0 [0] : !m -> !v
  return %1 : !v
}

// CHECK-LABEL: @rows_of_a_matmul
// CHECK-COUNT-2: kernel.region
func.func @rows_of_a_matmul(%x: !m) -> !v {
  %0 = tenon.matmul %x, %x : (!m, !m) -> !m
  // expected-remark @below {{it needs whole rows of a matmul's result}}
  %1 = tenon.sum %0 [1] : !m -> !v
  return %1 : !v
}

// CHECK-LABEL: @no_shared_loop
// CHECK-COUNT-2: kernel.region
func.func @no_shared_loop(%x: !m) -> tensor<f32> {
  %0 = tenon.sum %x [1] : !m -> !v
  // expected-remark @below {{too few iterations for the threads}}
  %1 = tenon.amax %0 [0] : !v -> tensor<f32>
  return %1 : tensor<f32>
}

// CHECK-LABEL: @split_reduction
// CHECK-COUNT-2: kernel.region
func.func @split_reduction(%x: tensor<65536x16xf32>) -> tensor<16xf32> {
  // expected-remark @below {{it combines the parts of a reduction that was split}}
  %0 = tenon.sum %x [0] : tensor<65536x16xf32> -> tensor<16xf32>
  return %0 : tensor<16xf32>
}

// CHECK-LABEL: @slice
// CHECK-COUNT-2: kernel.region
func.func @slice(%x: !m) -> tensor<511xf32> {
  %0 = tenon.sum %x [1] : !m -> !v
  %1 = tenon.slice %0 dim 0 [1, 512] : !v -> tensor<511xf32>
  // expected-remark @below {{it reads a slice or a window of its producer's result}}
  %2 = tenon.neg %1 : tensor<511xf32>
  return %2 : tensor<511xf32>
}

// CHECK-LABEL: @gather
// CHECK-COUNT-2: kernel.region
func.func @gather(%x: !m, %ids: tensor<512xi64>) -> !v {
  %0 = tenon.sum %x [1] : !m -> !v
  // expected-remark @below {{it gathers from its producer's result}}
  %1 = tenon.index_select %0, %ids dim 0 : (!v, tensor<512xi64>) -> !v
  return %1 : !v
}

// CHECK-LABEL: @concatenation
// CHECK-COUNT-3: kernel.region
func.func @concatenation(%x: !v) -> tensor<1024xf32> {
  %0 = tenon.concat %x, %x dim 0 : (!v, !v) -> tensor<1024xf32>
  // expected-remark @below {{its input is written in several parts}}
  %1 = tenon.neg %0 : tensor<1024xf32>
  return %1 : tensor<1024xf32>
}
