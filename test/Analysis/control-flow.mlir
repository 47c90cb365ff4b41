// RUN: tensor-opt %s --split-input-file --tenon-verify-devices --tenon-annotate-devices > %t
// RUN: FileCheck %s < %t
// RUN: tensor-opt %t --split-input-file > %t.once
// RUN: tensor-opt %t --split-input-file --tenon-annotate-devices | diff %t.once -

!v = tensor<4xf32>

// CHECK-LABEL: @branches
// CHECK-SAME: -> (tensor<4xf32> {tenon.device = #tenon.device<cuda:0>}, tensor<4xf32>, tensor<4xf32>)
func.func @branches(%c: i1, %x: !v {tenon.device = #tenon.device<cuda:0>}, %y: !v {tenon.device = #tenon.device<cpu>}) -> (!v, !v, !v) {
  // CHECK: } {tenon.device = [#tenon.device<cuda:0>, unit]}
  %0:2 = scf.if %c -> (!v, !v) {
    scf.yield %x, %x : !v, !v
  } else {
    %moved = tenon.to_device %y to <cuda:0> : !v -> !v
    scf.yield %moved, %y : !v, !v
  }
  %1 = arith.select %c, %x, %y : !v
  return %0#0, %0#1, %1 : !v, !v, !v
}

// The third tensor disagrees with itself only in the second iteration.
// CHECK-LABEL: @for_loop
// CHECK-SAME: -> (tensor<4xf32> {tenon.device = #tenon.device<cuda:0>}, tensor<4xf32>, tensor<4xf32>)
func.func @for_loop(%n: index, %x: !v {tenon.device = #tenon.device<cuda:0>}) -> (!v, !v, !v) {
  %0:3 = scf.for %i = %n to %n step %n iter_args(%a = %x, %b = %x, %c = %x) -> (!v, !v, !v) {
    // CHECK: tenon.neg {{.*}}<cuda:0>
    %stays = tenon.neg %a : (!v) -> !v
    %leaves = tenon.to_device %a to <cpu> : !v -> !v
    // CHECK: tenon.exp %{{[a-z0-9]*}} :
    %follows = tenon.exp %b : (!v) -> !v
    scf.yield %stays, %leaves, %follows : !v, !v, !v
  }
  return %0#0, %0#1, %0#2 : !v, !v, !v
}

// CHECK-LABEL: @while_loop
// CHECK-SAME: -> (tensor<4xf32> {tenon.device = #tenon.device<cuda:1>}, tensor<4xf32>)
func.func @while_loop(%c: i1, %x: !v {tenon.device = #tenon.device<cpu>}) -> (!v, !v) {
  %0:2 = scf.while (%a = %x) : (!v) -> (!v, !v) {
    %moved = tenon.to_device %a to <cuda:1> : !v -> !v
    scf.condition(%c) %moved, %a : !v, !v
  } do {
  ^bb0(%a: !v, %b: !v):
    scf.yield %a : !v
  }
  return %0#0, %0#1 : !v, !v
}

// CHECK-LABEL: @blocks
// CHECK-SAME: -> (tensor<4xf32> {tenon.device = #tenon.device<cuda:0>}, tensor<4xf32>)
func.func @blocks(%c: i1, %x: !v {tenon.device = #tenon.device<cuda:0>}, %y: !v {tenon.device = #tenon.device<cpu>}) -> (!v, !v) {
  cf.br ^loop(%x, %x : !v, !v)
^loop(%a: !v, %b: !v):
  %next = tenon.neg %a : (!v) -> !v
  cf.cond_br %c, ^loop(%next, %y : !v, !v), ^exit
^exit:
  return %a, %b : !v, !v
}

// -----

!v = tensor<4xf32>

// Each caller gets its own copy of the function, and of what that calls.
// CHECK-LABEL: @two_callers
// CHECK-SAME: -> (tensor<4xf32> {tenon.device = #tenon.device<cuda:0>}, tensor<4xf32> {tenon.device = #tenon.device<cpu>}, tensor<4xf32>)
// CHECK-NEXT: call @outer(
// CHECK-NEXT: call @outer_{{[0-9]+}}(
// CHECK-NEXT: call @outer_{{[0-9]+}}(
// CHECK-NEXT: call @outer(
// CHECK-COUNT-3: func.func private @outer
// CHECK-DAG: tenon.neg {{.*}}<cuda:0>
// CHECK-DAG: tenon.neg {{.*}}<cpu>
// CHECK-DAG: tenon.neg %arg0 :
func.func @two_callers(%x: !v {tenon.device = #tenon.device<cuda:0>}, %y: !v {tenon.device = #tenon.device<cpu>}, %u: !v) -> (!v, !v, !v) {
  %0 = call @outer(%x) : (!v) -> !v
  %1 = call @outer(%y) : (!v) -> !v
  %2 = call @outer(%u) : (!v) -> !v
  %3 = call @outer(%0) : (!v) -> !v
  return %3, %1, %2 : !v, !v, !v
}
func.func private @outer(%x: !v) -> !v {
  %0 = call @inner(%x) : (!v) -> !v
  return %0 : !v
}
func.func private @inner(%x: !v) -> !v {
  %0 = tenon.neg %x : (!v) -> !v
  return %0 : !v
}

// -----

!v = tensor<4xf32>

// CHECK-LABEL: @recursion
// CHECK-SAME: -> (tensor<4xf32> {tenon.device = #tenon.device<cuda:0>}, tensor<4xf32>, tensor<4xf32>)
func.func @recursion(%c: i1, %x: !v {tenon.device = #tenon.device<cuda:0>}, %y: !v {tenon.device = #tenon.device<cpu>}) -> (!v, !v, !v) {
  %0 = call @swap(%c, %x, %x) : (i1, !v, !v) -> !v
  %1 = call @swap(%c, %x, %y) : (i1, !v, !v) -> !v
  %2 = call @elsewhere(%x) : (!v) -> !v
  return %0, %1, %2 : !v, !v, !v
}
func.func private @swap(%c: i1, %a: !v, %b: !v) -> !v {
  %0 = scf.if %c -> !v {
    scf.yield %a : !v
  } else {
    %deeper = func.call @swap(%c, %b, %a) : (i1, !v, !v) -> !v
    scf.yield %deeper : !v
  }
  return %0 : !v
}
func.func private @elsewhere(!v) -> !v
