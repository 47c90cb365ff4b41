// RUN: tensor-opt %s --split-input-file --tenon-to-linalg --tenon-fuse | FileCheck %s --implicit-check-not=kernel.stage

// A permutation and a slice only change the strides and the offset of a load.
// CHECK-LABEL: @views
// CHECK: kernel.view %{{.*}}[8] strides [1, 16]
// CHECK: kernel.stage parallel [8, 2]
// CHECK: math.exp
func.func @views(%x: tensor<4x8xf32>) -> tensor<8x2xf32> {
  %0 = tenon.exp %x : tensor<4x8xf32>
  %1 = tenon.slice %0 dim 0 [1, 4] step 2 : tensor<4x8xf32> -> tensor<2x8xf32>
  %2 = tenon.permute %1 [1, 0] : tensor<2x8xf32> -> tensor<8x2xf32>
  return %2 : tensor<8x2xf32>
}

// -----

// A cheap formula is computed again for each user.
// CHECK-LABEL: @cheap
// CHECK: kernel.stage
// CHECK: arith.negf
// CHECK: kernel.stage
// CHECK: arith.negf
!v = tensor<64xf32>
func.func @cheap(%x: !v) -> (!v, !v) {
  %0 = tenon.neg %x : !v
  %1 = tenon.sin %0 : !v
  %2 = tenon.cos %0 : !v
  return %1, %2 : !v, !v
}

// -----

// A costly one is stored.
// CHECK-LABEL: @costly
// CHECK: kernel.stage
// CHECK: math.exp
// CHECK-COUNT-2: kernel.stage
// CHECK-NOT: math.exp
!v = tensor<64xf32>
func.func @costly(%x: !v) -> (!v, !v) {
  %0 = tenon.exp %x : !v
  %1 = tenon.sin %0 : !v
  %2 = tenon.cos %0 : !v
  return %1, %2 : !v, !v
}

// -----

// CHECK-LABEL: @contractions
// CHECK: kernel.stage matmul parallel [16, 8] reduction [4]
// CHECK: kernel.stage parallel [16, 2] reduction [4]
func.func @contractions(%a: tensor<16x4xf32>, %b: tensor<4x8xf32>, %narrow: tensor<4x2xf32>) -> (tensor<16x8xf32>, tensor<16x2xf32>) {
  %0 = tenon.matmul %a, %b : (tensor<16x4xf32>, tensor<4x8xf32>) -> tensor<16x8xf32>
  %1 = tenon.matmul %a, %narrow : (tensor<16x4xf32>, tensor<4x2xf32>) -> tensor<16x2xf32>
  return %0, %1 : tensor<16x8xf32>, tensor<16x2xf32>
}

// -----

// CHECK-LABEL: @gather
// CHECK: kernel.index[0] strides [0, 1]
// CHECK: kernel.stage parallel [3, 8]
// CHECK-DAG: tenon.check
// CHECK-DAG: memref.load
func.func @gather(%table: tensor<10x8xf32>, %ids: tensor<3xi64>) -> tensor<3x8xf32> {
  %0 = tenon.index_select %table, %ids dim 0 : (tensor<10x8xf32>, tensor<3xi64>) -> tensor<3x8xf32>
  return %0 : tensor<3x8xf32>
}

// -----

// CHECK-LABEL: @mutation
// CHECK: kernel.stage
// CHECK: arith.negf
// CHECK: kernel.await_checks
// CHECK: kernel.stage
// CHECK: return{{$}}
func.func @mutation(%x: tensor<8xf32>) -> (tensor<8xf32> {tenon.mutates = 0}) {
  %0 = tenon.neg %x : tensor<8xf32>
  return %0 : tensor<8xf32>
}

// -----

// CHECK-LABEL: @scan
// CHECK: kernel.serial
func.func @scan(%x: tensor<8xi64>) -> tensor<8xi64> {
  %0 = tenon.cumsum %x dim 0 : tensor<8xi64>
  return %0 : tensor<8xi64>
}
