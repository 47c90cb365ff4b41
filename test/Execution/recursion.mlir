// Target/IREE/differences.mlir shows why IREE cannot run this.
// UNSUPPORTED: target={{iree.*}}

!v = tensor<?xui8>

// RUN: %run recursion --input i64=5 --input 2xui8=1,2 | FileCheck %s --check-prefix=FIBONACCI
// FIBONACCI: 2xui8=8,16
func.func @recursion(%n: i64, %x: !v) -> !v {
  %0 = call @fibonacci(%n, %x, %x) : (i64, !v, !v) -> !v
  return %0 : !v
}

// RUN: not %run recursion --input i64=100000000 --input 1xui8=1 2>&1 | FileCheck %s --check-prefix=DEEP
// DEEP: calls nest too deep for the stack
func.func private @fibonacci(%n: i64, %a: !v, %b: !v) -> !v {
  %one = arith.constant 1 : i64
  %more = arith.cmpi sge, %n, %one : i64
  %0 = scf.if %more -> !v {
    %fewer = arith.subi %n, %one : i64
    %sum = func.call @add(%a, %b) : (!v, !v) -> !v
    %deeper = func.call @fibonacci(%fewer, %b, %sum) : (i64, !v, !v) -> !v
    scf.yield %deeper : !v
  } else {
    scf.yield %a : !v
  }
  return %0 : !v
}

func.func private @add(%a: !v, %b: !v) -> !v attributes {tenon.exact_sizes} {
  %0 = tenon.add %a, %b : (!v, !v) -> !v
  return %0 : !v
}
