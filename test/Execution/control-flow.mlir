// test/python/test_control_flow.py runs these too, and watches their memory.

!v = tensor<?xui8>

// RUN: %run choose --input i1=1 --input 2xui8=1,2 | FileCheck %s --check-prefix=THEN
// RUN: %run choose --input i1=0 --input 2xui8=1,2 | FileCheck %s --check-prefix=ELSE
// RUN: tensor-opt %s --tenon-partition-devices | tensor-run --function choose --input i1=1 --input 2xui8=1,2 | FileCheck %s --check-prefix=THEN
// THEN: 4xui8=255,254,1,2
// THEN: 2xui8=1,2
// ELSE: 2xui8=1,2
// ELSE: 2xui8=255,254
func.func @choose(%c: i1, %x: !v) -> (!v, !v) {
  %negated = tenon.neg %x : (!v) -> !v
  %0:2 = scf.if %c -> (!v, !v) {
    %both = tenon.concat %negated, %x dim 0 : (!v, !v) -> !v
    scf.yield %both, %x : !v, !v
  } else {
    scf.yield %x, %negated : !v, !v
  }
  return %0#0, %0#1 : !v, !v
}

// RUN: %run grow --input i64=3 --input 1xui8=1 | FileCheck %s --check-prefix=GROW
// RUN: %run grow --input i64=0 --input 1xui8=1 | FileCheck %s --check-prefix=NEVER
// GROW: 8xui8=1,2,2,4,2,4,4,8
// NEVER: 1xui8=1{{$}}
func.func @grow(%n: index, %x: !v) -> !v {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %0 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x) -> !v {
    %twice = tenon.add %a, %a : (!v, !v) -> !v
    %longer = tenon.concat %a, %twice dim 0 : (!v, !v) -> !v
    scf.yield %longer : !v
  }
  return %0 : !v
}

// RUN: %run for_loop --input i64=5 --input 2xui8=1,2 | FileCheck %s --check-prefix=FIBONACCI
// RUN: %run while_loop --input i64=5 --input 2xui8=1,2 | FileCheck %s --check-prefix=FIBONACCI
// RUN: %run block_loop --input i64=5 --input 2xui8=1,2 | FileCheck %s --check-prefix=FIBONACCI
// FIBONACCI: 2xui8=8,16
func.func @for_loop(%n: index, %x: !v) -> !v {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %0:2 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x, %b = %x) -> (!v, !v) {
    %sum = func.call @add(%a, %b) : (!v, !v) -> !v
    scf.yield %b, %sum : !v, !v
  }
  return %0#0 : !v
}

func.func private @add(%a: !v, %b: !v) -> !v attributes {tenon.exact_sizes} {
  %0 = tenon.add %a, %b : (!v, !v) -> !v
  return %0 : !v
}

func.func @while_loop(%n: i64, %x: !v) -> !v {
  %one = arith.constant 1 : i64
  %count = tenon.cast %n : i64 -> tensor<i64>
  %0:3 = scf.while (%left = %count, %a = %x, %b = %x) : (tensor<i64>, !v, !v) -> (tensor<i64>, !v, !v) {
    %more = tenon.ge %left, %one : (tensor<i64>, i64) -> tensor<i1>
    %holds = tenon.item %more : tensor<i1> -> i1
    scf.condition(%holds) %left, %a, %b : tensor<i64>, !v, !v
  } do {
  ^bb0(%left: tensor<i64>, %a: !v, %b: !v):
    %fewer = tenon.sub %left, %one : (tensor<i64>, i64) -> tensor<i64>
    %sum = tenon.add %a, %b : (!v, !v) -> !v
    scf.yield %fewer, %b, %sum : tensor<i64>, !v, !v
  }
  return %0#1 : !v
}

func.func @block_loop(%n: i64, %x: !v) -> !v {
  %one = arith.constant 1 : i64
  cf.br ^test(%n, %x, %x : i64, !v, !v)
^test(%left: i64, %a: !v, %b: !v):
  %sum = tenon.add %a, %b : (!v, !v) -> !v
  %more = arith.cmpi sge, %left, %one : i64
  cf.cond_br %more, ^step, ^exit
^step:
  %fewer = arith.subi %left, %one : i64
  cf.br ^test(%fewer, %b, %sum : i64, !v, !v)
^exit:
  return %a : !v
}

// A public function is called from inside too, with an argument in another layout.
// RUN: %run transposed --input 2x2xi32=1,2,3,4 | FileCheck %s --check-prefix=LAYOUT
// LAYOUT: 2x2xi32=-1,-2,-3,-4
!m = tensor<2x2xi32>
func.func @transposed(%x: !m {tenon.dim_order = array<i64: 1, 0>}) -> !m {
  %0 = call @negate(%x) : (!m) -> !m
  return %0 : !m
}
func.func @negate(%x: !m {tenon.strides = strided<[8, 2]>}) -> !m {
  %0 = tenon.neg %x : (!m) -> !m
  return %0 : !m
}

// RUN: %run borrowing --input 4xi32=1,2,3,4 --input 2x2xf16=0 | FileCheck %s --check-prefix=BORROWED
// BORROWED: 2x2xf16=1,2,3,4
// BORROWED: 2x2xi32=7,7,7,7
// BORROWED: 2x2xi32=10,10,10,10
func.func @borrowing(%x: tensor<?xi32>, %y: tensor<?x?xf16>) -> (tensor<?x?xf16>, tensor<?x?xi32>, tensor<?x?xi32>) {
  %seven = arith.constant 7 : i64
  %shaped = tenon.view_as %x, %y : (tensor<?xi32>, tensor<?x?xf16>) -> tensor<?x?xi32>
  %0 = tenon.type_as %shaped, %y : (tensor<?x?xi32>, tensor<?x?xf16>) -> tensor<?x?xf16>
  %1 = tenon.full_like %y, %seven : (tensor<?x?xf16>, i64) -> tensor<?x?xi32>
  %sum = tenon.sum %x [0] : tensor<?xi32> -> tensor<i64>
  %narrow = tenon.cast %sum : tensor<i64> -> tensor<i32>
  %2 = tenon.expand_as %narrow, %y : (tensor<i32>, tensor<?x?xf16>) -> tensor<?x?xi32>
  return %0, %1, %2 : tensor<?x?xf16>, tensor<?x?xi32>, tensor<?x?xi32>
}
