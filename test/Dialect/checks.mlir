// RUN: tensor-opt %s --split-input-file --verify-diagnostics --canonicalize | FileCheck %s

// CHECK-LABEL: @forms
// CHECK-NEXT: tenon.check %arg0, "value", "plain"{{$}}
// CHECK-NEXT: tenon.check %arg0, "size", "too large" detail "{} > {}"(%arg1, %arg1)
// CHECK-NEXT: return
func.func @forms(%holds: i1, %n: index) {
  %true = arith.constant true
  tenon.check %holds, "value", "plain"
  tenon.check %true, "index", "cannot fail"
  tenon.check %holds, "size", "too large" detail "{} > {}"(%n, %n)
  return
}

// -----

func.func @kind(%holds: i1) {
  // expected-error @+1 {{has the kind "range"; the kinds are index, size, division, matrix and value}}
  tenon.check %holds, "range", ""
  return
}

// -----

func.func @holes(%holds: i1, %n: index) {
  // expected-error @+1 {{has 1 values, but its detail has 2 '{}'}}
  tenon.check %holds, "size", "" detail "{} > {}"(%n)
  return
}

// -----

func.func @values(%holds: i1, %n: index) {
  // expected-error @+1 {{reports more than 2 values}}
  tenon.check %holds, "size", "" detail "{} {} {}"(%n, %n, %n)
  return
}

// -----

func.func @equates(%holds: i1, %n: index) {
  // expected-error @+1 {{needs two values to equate}}
  tenon.check %holds, "size", "" detail "{}"(%n) equates
  return
}
