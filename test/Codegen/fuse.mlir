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

// An index is checked once for its whole row.
// CHECK-LABEL: @gather
// CHECK: kernel.stage parallel [3]
// CHECK: tenon.check
// CHECK: kernel.index[0] strides [0, 1]
// CHECK: kernel.stage parallel [3, 8]
// CHECK-NOT: tenon.check
// CHECK: memref.load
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

// -----

// Only the first of several updates starts from a copy.
// CHECK-LABEL: @updates
// CHECK: kernel.stage parallel [64]
// CHECK-COUNT-2: kernel.stage parallel [2]
!v = tensor<64xf32>
func.func @updates(%x: !v, %y: tensor<2xf32>) -> !v {
  %0 = tensor.insert_slice %y into %x[0] [2] [1] : tensor<2xf32> into !v
  %1 = tensor.insert_slice %y into %0[8] [2] [1] : tensor<2xf32> into !v
  return %1 : !v
}

// -----

// A part that the update reads is saved first, since the two may overlap.
// CHECK-LABEL: @overlapping_update
// CHECK: kernel.stage parallel [64]
// CHECK-COUNT-3: kernel.stage parallel [2]
!v = tensor<64xf32>
func.func @overlapping_update(%x: !v, %y: tensor<2xf32>) -> !v {
  %0 = tensor.insert_slice %y into %x[0] [2] [1] : tensor<2xf32> into !v
  %1 = tensor.extract_slice %0[1] [2] [1] : !v to tensor<2xf32>
  %2 = tensor.insert_slice %1 into %0[2] [2] [1] : tensor<2xf32> into !v
  return %2 : !v
}

// -----

// A formula over the old value is read after the update.
// CHECK-LABEL: @old_value_is_needed
// CHECK: kernel.stage parallel [64]
// CHECK: kernel.stage parallel [2]
// CHECK: kernel.stage parallel [64]
// CHECK: kernel.stage parallel [2]
// CHECK: kernel.stage parallel [64]
// CHECK: arith.negf
!v = tensor<64xf32>
func.func @old_value_is_needed(%x: !v, %y: tensor<2xf32>) -> (!v, !v) {
  %0 = tensor.insert_slice %y into %x[0] [2] [1] : tensor<2xf32> into !v
  %1 = tenon.neg %0 : !v
  %2 = tensor.insert_slice %y into %0[8] [2] [1] : tensor<2xf32> into !v
  return %1, %2 : !v, !v
}

// -----

// An update of a slice of a slice copies neither.
// CHECK-LABEL: @nested_update
// CHECK: kernel.stage parallel [64]
// CHECK: kernel.view %{{.*}}[19] strides [8, 1]
// CHECK: kernel.stage parallel [4, 2]
!m = tensor<8x8xf32>
func.func @nested_update(%x: !m, %y: tensor<4x2xf32>) -> !m {
  %0 = tenon.slice %x dim 0 [2, 6] : !m -> tensor<4x8xf32>
  %1 = tenon.slice_scatter %0, %y dim 1 [3, 5] : (tensor<4x8xf32>, tensor<4x2xf32>) -> tensor<4x8xf32>
  %2 = tenon.slice_scatter %x, %1 dim 0 [2, 6] : (!m, tensor<4x8xf32>) -> !m
  return %2 : !m
}

// -----

// A scatter gathers its updates itself. The stages check both indices, and copy the destination.
// CHECK-LABEL: @gather_into_scatter
// CHECK-COUNT-3: kernel.stage
// CHECK: kernel.serial
// CHECK: arith.negf
!m = tensor<10x8xf32>
func.func @gather_into_scatter(%x: !m, %y: !m, %from: tensor<99xi64>, %to: tensor<99xi64>) -> !m {
  %0 = tenon.index_select %y, %from dim 0 : (!m, tensor<99xi64>) -> tensor<99x8xf32>
  %1 = tenon.neg %0 : tensor<99x8xf32>
  %2 = tenon.index_put %x, %1[%to] dims [0] : (!m, tensor<99x8xf32>, tensor<99xi64>) -> !m
  return %2 : !m
}
