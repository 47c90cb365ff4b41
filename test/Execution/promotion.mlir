// The cases of docs/promotion.md, with the values that eager gives.

// In f64 the product would round up to 1.0009766.
// RUN: %run zero_dim --input 2xf16=1,3 --input f64=1.00048828126 | FileCheck %s --check-prefix=ZERO-DIM
// ZERO-DIM: 2xf16=1,3.0019531{{$}}
func.func @zero_dim(%x: tensor<2xf16>, %s: tensor<f64>) -> tensor<2xf16> {
  %0 = tenon.mul %x, %s : (tensor<2xf16>, tensor<f64>) -> tensor<2xf16>
  return %0 : tensor<2xf16>
}

// RUN: %run wider --input bf16=3 --input 1xbf16=0.5 --input 1xf64=0.1 | FileCheck %s --check-prefix=WIDER
// WIDER: 1xf64=0.30000000000000004
// WIDER: 1xf64=0.05
func.func @wider(%s: tensor<bf16>, %x: tensor<1xbf16>, %y: tensor<1xf64>) -> (tensor<1xf64>, tensor<1xf64>) {
  %0 = tenon.mul %s, %y : (tensor<bf16>, tensor<1xf64>) -> tensor<1xf64>
  %1 = tenon.mul %x, %y : (tensor<1xbf16>, tensor<1xf64>) -> tensor<1xf64>
  return %0, %1 : tensor<1xf64>, tensor<1xf64>
}

// RUN: %run integers --input 2xi32=46339,65536 | FileCheck %s --check-prefix=INTEGERS
// INTEGERS: 2xi32=2147302921,0
func.func @integers(%n: tensor<2xi32>) -> tensor<2xi32> {
  %0 = tenon.mul %n, %n : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
  return %0 : tensor<2xi32>
}

// RUN: %run numbers --input 2xi1=true,false --input f64=5 --input f64=3 | FileCheck %s --check-prefix=NUMBERS
// NUMBERS: 2xf32=5,3
func.func @numbers(%mask: tensor<2xi1>, %a: f64, %b: f64) -> tensor<2xf32> {
  %0 = tenon.where %mask, %a, %b : (tensor<2xi1>, f64, f64) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// A result that casts safely lands in its target. One that does not is refused.
// RUN: %run in_place --input 2xf16=2048,3 --input 2xf32=1.0005,0.5 | FileCheck %s --check-prefix=IN-PLACE
// IN-PLACE: 2xf16=2050,1.5
// RUN: sed '/^func.func @in_place/,/^}/s/f16/i32/g' %s | not tensor-run 2>&1 | FileCheck %s --check-prefix=UNSAFE
// UNSAFE: cannot store a result of dtype f32 in a target of dtype i32
func.func @in_place(%x: tensor<2xf16>, %y: tensor<2xf32>) -> (tensor<2xf16> {tenon.mutates = 0}) {
  %0 = tenon.mul %x, %y : (tensor<2xf16>, tensor<2xf32>) -> tensor<2xf32>
  %1 = tenon.inplace %x, %0 : (tensor<2xf16>, tensor<2xf32>) -> tensor<2xf16>
  return %1 : tensor<2xf16>
}

// RUN: %run large_number --input 1xf16=0.01 --input f64=1e5 | FileCheck %s --check-prefix=LARGE
// LARGE: 1xf16=1000
// LARGE-NEXT: 1xf16=inf
// LARGE-NEXT: 1xf16=inf
!h = tensor<1xf16>
func.func @large_number(%x: !h, %n: f64) -> (!h, !h, !h) {
  %0 = tenon.mul %x, %n : (!h, f64) -> !h
  %1 = tenon.mul %n, %x : (f64, !h) -> !h
  %2 = tenon.add %x, %n : (!h, f64) -> !h
  return %0, %1, %2 : !h, !h, !h
}

// RUN: %run beta_zero --input 1x1x2xf32=nan,inf --input 1x1x1xf32=2 --input 1x1x2xf32=3,4 | FileCheck %s --check-prefix=BETA
// BETA: 1x1x2xf32=6,8
!row = tensor<1x1x2xf32>
func.func @beta_zero(%c: !row, %a: tensor<1x1x1xf32>, %b: !row) -> !row {
  %zero = arith.constant 0 : i64
  %0 = tenon.baddbmm %c, %a, %b beta %zero : (!row, tensor<1x1x1xf32>, !row, i64) -> !row
  return %0 : !row
}
