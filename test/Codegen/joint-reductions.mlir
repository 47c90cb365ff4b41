// RUN: tensor-opt %s --tenon-fuse --split-input-file --verify-diagnostics | FileCheck %s

// The accumulators of a reduction with an identity share one stage.
// CHECK-LABEL: @sum_and_sum_of_squares
// CHECK: kernel.stage parallel [4] reduction [8] ins(%{{[0-9]+}}) outs(%{{[0-9]+}}, %{{[0-9]+}})
// CHECK: arith.mulf
// CHECK: } identity [0.000000e+00 : f32, 0.000000e+00 : f32] combiner {
// CHECK-COUNT-2: arith.addf
// CHECK-NOT: kernel.stage
func.func @sum_and_sum_of_squares(%x: tensor<4x8xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %zeros = arith.constant dense<0.0> : tensor<4xf32>
  %squares = linalg.square ins(%x : tensor<4x8xf32>) outs(%x : tensor<4x8xf32>) -> tensor<4x8xf32>
  %0:2 = linalg.reduce ins(%x, %squares : tensor<4x8xf32>, tensor<4x8xf32>)
      outs(%zeros, %zeros : tensor<4xf32>, tensor<4xf32>) dimensions = [1] {tenon.identity = [0.0 : f32, 0.0 : f32]}
    (%a: f32, %b: f32, %p: f32, %q: f32) {
      %first = arith.addf %a, %p : f32
      %second = arith.addf %b, %q : f32
      linalg.yield %first, %second : f32, f32
    }
  return %0#0, %0#1 : tensor<4xf32>, tensor<4xf32>
}

// -----

func.func @no_identity(%x: tensor<8xf32>, %start: tensor<f32>) -> tensor<f32> {
  // expected-error @below {{must reduce with one arith op, such as a sum, or be a linalg.reduce with a 'tenon.identity'}}
  %0 = linalg.reduce ins(%x : tensor<8xf32>) outs(%start : tensor<f32>) dimensions = [0]
    (%a: f32, %p: f32) {
      %less = arith.cmpf olt, %a, %p : f32
      %least = arith.select %less, %a, %p : f32
      linalg.yield %least : f32
    }
  return %0 : tensor<f32>
}

// -----

func.func @captures(%x: tensor<8xf32>, %start: tensor<f32>, %scale: f32) -> tensor<f32> {
  // expected-error @below {{whose body is elementwise ops on its arguments and constants}}
  %0 = linalg.reduce ins(%x : tensor<8xf32>) outs(%start : tensor<f32>) dimensions = [0] {tenon.identity = [0.0 : f32]}
    (%a: f32, %p: f32) {
      %sum = math.fma %a, %scale, %p : f32
      linalg.yield %sum : f32
    }
  return %0 : tensor<f32>
}
