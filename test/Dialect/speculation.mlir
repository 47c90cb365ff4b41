// An op that may raise is dropped if it is unused, but never hoisted.
// RUN: tensor-opt %s --loop-invariant-code-motion --canonicalize | FileCheck %s

!n = tensor<4xi64>

// CHECK: tenon.neg
// CHECK-NEXT: scf.for
// CHECK-NEXT: tenon.floor_div
// CHECK-NOT: tenon.gather
func.func @loop(%n: !n, %count: index) -> !n {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %0 = scf.for %i = %c0 to %count step %c1 iter_args(%total = %n) -> !n {
    %safe = tenon.neg %n : (!n) -> !n
    %risky = tenon.floor_div %n, %safe : (!n, !n) -> !n
    %unused = tenon.gather %n, %n dim 0 : (!n, !n) -> !n
    %next = tenon.add %total, %risky : (!n, !n) -> !n
    scf.yield %next : !n
  }
  return %0 : !n
}
