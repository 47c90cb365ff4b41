// No rewrite changes a tensor's device.
// RUN: tensor-opt %s --canonicalize | FileCheck %s
// RUN: tensor-opt %s --tenon-annotate-devices --canonicalize | FileCheck %s --check-prefix=ANNOTATED
// RUN: tensor-opt %s --tenon-to-linalg | mlir-opt | FileCheck %s --check-prefix=LOWERED

!v = tensor<4xf32>
!s = tensor<f32>
#cpu = #tenon.device<cpu>
#gpu = #tenon.device<cuda:0>

// CHECK-LABEL: @the_one_moves_the_result
// CHECK: %[[PRODUCT:.*]] = tenon.mul %arg0
// CHECK-NEXT: return %[[PRODUCT]], %arg1
func.func @the_one_moves_the_result(%host: !s {tenon.device = #cpu}, %x: !v {tenon.device = #gpu}) -> (!s, !v) {
  %one = tenon.constant on <cuda:0> dense<1.0> : !s
  %0 = tenon.mul %host, %one : (!s, !s) -> !s
  %1 = tenon.mul %x, %one : (!v, !s) -> !v
  return %0, %1 : !s, !v
}

// CHECK-LABEL: @constants_keep_their_devices
// CHECK-DAG: %[[HOST:.*]] = tenon.constant on <cpu> dense<2.0
// CHECK-DAG: %[[GPU:.*]] = tenon.constant on <cuda:0> dense<2.0
// CHECK-DAG: %[[SUM:.*]] = tenon.constant on <cuda:0> dense<4.0
// CHECK: return %[[HOST]], %[[GPU]], %[[SUM]]
func.func @constants_keep_their_devices() -> (!s, !s, !s) {
  %host = tenon.constant on <cpu> dense<2.0> : !s
  %gpu = tenon.to_device %host to <cuda:0> : !s -> !s
  %sum = tenon.add %host, %gpu : (!s, !s) -> !s
  return %host, %gpu, %sum : !s, !s, !s
}

// CHECK-LABEL: @a_factory_is_built_where_it_is_used
// CHECK-NEXT: tenon.iota [%arg0] on <cuda:1>
// CHECK-NEXT: return
func.func @a_factory_is_built_where_it_is_used(%n: index) -> tensor<?xi64> {
  %0 = tenon.iota [%n] on <cpu> : tensor<?xi64>
  %1 = tenon.to_device %0 to <cuda:1> : tensor<?xi64> -> tensor<?xi64>
  return %1 : tensor<?xi64>
}

// CHECK-LABEL: @transfers
// CHECK-NEXT: %[[NEGATED:.*]] = tenon.neg
// CHECK-NEXT: %[[HOST:.*]] = tenon.to_device %[[NEGATED]] to <cpu>
// CHECK-NEXT: %[[CURRENT:.*]] = tenon.to_device %[[NEGATED]] to <cuda>
// CHECK-NEXT: %[[UNKNOWN:.*]] = tenon.to_device %arg1 to <cuda:0>
// CHECK-NEXT: return %[[NEGATED]], %[[NEGATED]], %[[HOST]], %[[HOST]], %[[CURRENT]], %[[UNKNOWN]]
func.func @transfers(%x: !v {tenon.device = #gpu}, %u: !v) -> (!v, !v, !v, !v, !v, !v) {
  %negated = tenon.neg %x : (!v) -> !v
  %same = tenon.to_device %negated to <cuda:0> : !v -> !v
  %host = tenon.to_device %negated to <cpu> : !v -> !v
  %back = tenon.to_device %host to <cuda:0> : !v -> !v
  %again = tenon.to_device %negated to <cpu> : !v -> !v
  %current = tenon.to_device %negated to <cuda> : !v -> !v
  %unknown = tenon.to_device %u to <cuda:0> : !v -> !v
  return %same, %back, %host, %again, %current, %unknown : !v, !v, !v, !v, !v, !v
}

// ANNOTATED-LABEL: @annotations_survive
// ANNOTATED: tenon.mul {{.*}} {tenon.device = #tenon.device<cuda:0>}
// ANNOTATED: tenon.add {{.*}} {tenon.device = #tenon.device<cuda:0>}
// LOWERED-LABEL: @annotations_survive
// LOWERED-SAME: {tenon.device = "cuda:0"}, %arg1: f64) -> (tensor<4xf32> {tenon.device = "cpu"})
// LOWERED: linalg.generic {{.*}} ins(%arg0{{.*}} attrs = {tenon.device = "cuda:0"}
// LOWERED: linalg.generic {{.*}} attrs = {tenon.device = "cpu"}
func.func @annotations_survive(%x: !v {tenon.device = #gpu}, %alpha: f64) -> !v {
  %0 = tenon.add %x, %x alpha %alpha : (!v, !v, f64) -> !v
  %1 = tenon.to_device %0 to <cpu> : !v -> !v
  return %1 : !v
}
