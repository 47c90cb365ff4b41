// RUN: tensor-opt %s --tenon-fuse | FileCheck %s

// A tensor that a loop only fills is copied once, before the loop.
// CHECK-LABEL: @filled
// CHECK: copy_reason
// CHECK: scf.for
// CHECK-NOT: kernel.buffer
// CHECK: scf.yield
func.func @filled(%start: tensor<8x4xf32>, %row: tensor<1x4xf32>, %count: index) -> tensor<8x4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %0 = scf.for %i = %c0 to %count step %c1 iter_args(%all = %start) -> tensor<8x4xf32> {
    %next = tensor.insert_slice %row into %all[%i, 0] [1, 4] [1, 1] : tensor<1x4xf32> into tensor<8x4xf32>
    scf.yield %next : tensor<8x4xf32>
  }
  return %0 : tensor<8x4xf32>
}

// Here the old value lives on, so each iteration makes a new one.
// CHECK-LABEL: @kept
// CHECK: scf.for
// CHECK: kernel.buffer [32]
// CHECK: scf.yield
func.func @kept(%start: tensor<8x4xf32>, %row: tensor<1x4xf32>, %count: index) -> tensor<8x4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %0:2 = scf.for %i = %c0 to %count step %c1 iter_args(%all = %start, %old = %start)
      -> (tensor<8x4xf32>, tensor<8x4xf32>) {
    %next = tensor.insert_slice %row into %all[%i, 0] [1, 4] [1, 1] : tensor<1x4xf32> into tensor<8x4xf32>
    scf.yield %next, %all : tensor<8x4xf32>, tensor<8x4xf32>
  }
  return %0#1 : tensor<8x4xf32>
}
