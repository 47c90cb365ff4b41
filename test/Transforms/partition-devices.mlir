// RUN: tensor-opt %s --tenon-partition-devices=target=cuda:0 --tenon-verify-devices | FileCheck %s
// RUN: tensor-opt %s --tenon-partition-devices=target=cuda:0 --tenon-to-linalg | mlir-opt | FileCheck %s --check-prefix=LOWERED
// LOWERED: tenon.runs_on = "cuda:0"

!v = tensor<4xf32>
!s = tensor<f32>

// The two devices' ops alternate, and still make one region each.
// CHECK-LABEL: @interleaved
// CHECK-SAME: %arg1: tensor<4xf32> {tenon.device = #tenon.device<cuda:0>}
// CHECK-NEXT: %[[HOST:.*]] = scf.execute_region
// CHECK-NEXT: tenon.neg %arg0
// CHECK-NEXT: tenon.exp
// CHECK-NEXT: scf.yield
// CHECK-NEXT: tenon.runs_on = #tenon.device<cpu>
// CHECK-NEXT: %[[MOVED:.*]] = tenon.to_device %[[HOST]] to <cuda:0>
// CHECK-NEXT: scf.execute_region
// CHECK-NEXT: tenon.neg %arg1
// CHECK-NEXT: tenon.iota [4] on <cuda:0>
// CHECK-NEXT: tenon.add
// CHECK-NEXT: tenon.mul %{{.*}}, %[[MOVED]]
// CHECK-NEXT: scf.yield
// CHECK-NEXT: tenon.runs_on = #tenon.device<cuda:0>
func.func @interleaved(%host: !s {tenon.device = #tenon.device<cpu>}, %x: !v) -> !v {
  %0 = tenon.neg %host : (!s) -> !s
  %1 = tenon.neg %x : (!v) -> !v
  %2 = tenon.exp %0 : (!s) -> !s
  %steps = tenon.iota [4] : tensor<4xi64>
  %3 = tenon.add %1, %steps : (!v, tensor<4xi64>) -> !v
  %4 = tenon.mul %3, %2 : (!v, !s) -> !v
  return %4 : !v
}

// CHECK-LABEL: @paths_that_disagree
// CHECK-SAME: -> (tensor<4xf32> {tenon.device = #tenon.device<cuda:0>})
// CHECK: scf.if
// CHECK-NEXT: tenon.to_device %arg1 to <cuda:0>
// CHECK: else
// CHECK-NEXT: scf.yield %arg2
func.func @paths_that_disagree(%c: i1, %host: !v {tenon.device = #tenon.device<cpu>}, %x: !v) -> !v {
  %0 = scf.if %c -> !v {
    scf.yield %host : !v
  } else {
    scf.yield %x : !v
  }
  return %0 : !v
}

// A check stays between the ops that it lay between.
// CHECK-LABEL: @effects
// CHECK: scf.execute_region
// CHECK: cf.assert
// CHECK: scf.execute_region
func.func @effects(%c: i1, %x: !v) -> !v {
  %0 = tenon.neg %x : (!v) -> !v
  cf.assert %c, "stop"
  %1 = tenon.exp %0 : (!v) -> !v
  return %1 : !v
}
