// RUN: tensor-opt %s --tenon-verify-devices --tenon-annotate-devices > %t
// RUN: FileCheck %s < %t
// Annotating again changes nothing.
// RUN: tensor-opt %t --tenon-annotate-devices | diff %t -

!v = tensor<4xf32>
!s = tensor<f32>
!i = tensor<4xi64>
#cpu = #tenon.device<cpu>
#gpu = #tenon.device<cuda>
#gpu0 = #tenon.device<cuda:0>
#gpu1 = #tenon.device<cuda:1>

// CHECK-LABEL: @operands
// CHECK-SAME: -> (tensor<4xf32> {tenon.device = #tenon.device<cuda:0>})
func.func @operands(%x: !v {tenon.device = #gpu0}, %host: !s {tenon.device = #cpu}, %n: f64) -> !v {
  // CHECK-NEXT: tenon.mul {{.*}}<cuda:0>
  %0 = tenon.mul %n, %x : (f64, !v) -> !v
  // CHECK-NEXT: tenon.add {{.*}}<cuda:0>
  %1 = tenon.add %host, %0 : (!s, !v) -> !v
  // CHECK-NEXT: tenon.mul {{.*}}<cpu>
  %2 = tenon.mul %host, %n : (!s, f64) -> !s
  // CHECK-NEXT: tenon.inplace {{.*}}<cuda:0>
  %3 = tenon.inplace %x, %1 : (!v, !v) -> !v
  // CHECK-NEXT: tenon.max_pool {{.*}} {tenon.device = [#tenon.device<cuda:0>, #tenon.device<cuda:0>]}
  %4:2 = tenon.max_pool %x window [1] stride [1] padding [0] dilation [1] : !v -> !v, !i
  return %3 : !v
}

// CHECK-LABEL: @unknown_operands
// CHECK-SAME: -> tensor<4xf32> {
func.func @unknown_operands(%u: !v, %x: !v {tenon.device = #gpu0}, %host: !s {tenon.device = #cpu}) -> !v {
  // It is on cuda:0 too, or the op raises.
  // CHECK-NEXT: tenon.add {{.*}}<cuda:0>
  %0 = tenon.add %u, %x : (!v, !v) -> !v
  // Here it decides.
  // CHECK-NEXT: tenon.add %arg0, %arg2 :
  %1 = tenon.add %u, %host : (!v, !s) -> !v
  // A stale annotation is no source.
  // CHECK-NEXT: tenon.neg %1 :
  %2 = tenon.neg %1 {tenon.device = #gpu1} : (!v) -> !v
  return %2 : !v
}

// CHECK-LABEL: @indices
func.func @indices(%x: !v {tenon.device = #gpu1}, %i: !i {tenon.device = #cpu}, %u: !v) {
  // CHECK-NEXT: tenon.index {{.*}}<cuda:1>
  %0 = tenon.index %x[%i] dims [0] : (!v, !i) -> !v
  // CHECK-NEXT: tenon.index_put {{.*}}<cuda:1>
  %1 = tenon.index_put %x, %x[%i] dims [0] : (!v, !v, !i) -> !v
  // CHECK-NEXT: tenon.index %arg2[%arg1] dims [0] :
  %2 = tenon.index %u[%i] dims [0] : (!v, !i) -> !v
  return
}

// CHECK-LABEL: @stated
func.func @stated(%x: !v {tenon.device = #cpu}, %n: i64) {
  // CHECK-NEXT: tenon.to_device {{.*}} {tenon.device = #tenon.device<vulkan>}
  %0 = tenon.to_device %x to <vulkan> : !v -> !v
  // CHECK-NEXT: tenon.full {{.*}} {tenon.device = #tenon.device<mps>}
  %1 = tenon.full [4], %n on <mps> : i64 -> !v
  // CHECK-NEXT: tenon.full_like {{.*}} {tenon.device = #tenon.device<hip:2>}
  %2 = tenon.full_like %x, %n on <hip:2> : (!v, i64) -> !v
  // CHECK-NEXT: tenon.to_device %arg0 to <cuda> index %arg1 :
  %3 = tenon.to_device %x to <cuda> index %n : !v -> !v
  // CHECK-NEXT: tenon.iota [4] :
  %4 = tenon.iota [4] : !i
  return
}

// CHECK-LABEL: @borrowing
func.func @borrowing(%x: !v {tenon.device = #gpu0}, %y: !i {tenon.device = #cpu}, %n: i64) {
  // CHECK-NEXT: tenon.view_as {{.*}}<cuda:0>
  %0 = tenon.view_as %x, %y : (!v, !i) -> !v
  // CHECK-NEXT: tenon.reshape_as {{.*}}<cpu>
  %1 = tenon.reshape_as %y, %x : (!i, !v) -> !i
  // CHECK-NEXT: tenon.expand_as {{.*}}<cuda:0>
  %2 = tenon.expand_as %x, %y : (!v, !i) -> !v
  // CHECK-NEXT: tenon.type_as {{.*}}<cpu>
  %3 = tenon.type_as %x, %y : (!v, !i) -> !i
  // CHECK-NEXT: tenon.full_like {{.*}}<cuda:0>
  %4 = tenon.full_like %x, %n : (!v, i64) -> !v
  return
}

// CHECK-LABEL: @current_gpu
func.func @current_gpu(%x: !v {tenon.device = #gpu}, %y: !v {tenon.device = #gpu1}) {
  // CHECK-NEXT: tenon.add {{.*}}<cuda>
  %0 = tenon.add %x, %x : (!v, !v) -> !v
  // CHECK-NEXT: tenon.add {{.*}}<cuda:1>
  %1 = tenon.add %x, %y : (!v, !v) -> !v
  return
}
