// What each rewrite, or its absence, must leave of a result.

!f = tensor<3xf32>
!z = tensor<1xcomplex<f32>>

// RUN: %run identities --input 3xf32=-0,nan,-inf | FileCheck %s --check-prefix=SAME
// SAME-COUNT-4: 3xf32=-0,nan,-inf
func.func @identities(%x: !f) -> (!f, !f, !f, !f) {
  %one = arith.constant 1 : i64
  %zero = arith.constant 0 : i64
  %minus_zero = arith.constant -0.0 : f64
  %0 = tenon.mul %x, %one : (!f, i64) -> !f
  %1 = tenon.div %x, %one : (!f, i64) -> !f
  %2 = tenon.sub %x, %zero : (!f, i64) -> !f
  %3 = tenon.add %x, %minus_zero : (!f, f64) -> !f
  return %0, %1, %2, %3 : !f, !f, !f, !f
}

// RUN: %run not_quite --input 3xi32=16777217,0,-1 --input 3xi1=1,0,1 --input '1xcomplex<f32>=inf,0' \
// RUN:   | FileCheck %s --check-prefix=NOT-QUITE
// NOT-QUITE: 3xf32=16777216,0,-1
// NOT-QUITE: 3xi64=1,0,1
// NOT-QUITE: 1xcomplex<f32>=inf,nan
func.func @not_quite(%n: tensor<3xi32>, %b: tensor<3xi1>, %z: !z) -> (!f, tensor<3xi64>, !z) {
  %one = arith.constant 1.0 : f64
  %zero = arith.constant 0 : i64
  %0 = tenon.mul %n, %one : (tensor<3xi32>, f64) -> !f
  %1 = tenon.add %b, %zero : (tensor<3xi1>, i64) -> tensor<3xi64>
  %2 = tenon.mul %z, %one : (!z, f64) -> !z
  return %0, %1, %2 : !f, tensor<3xi64>, !z
}

// RUN: %run plus_zero --input 3xf32=-0,0,1 | FileCheck %s --check-prefix=EXACT
// RUN: %if !target=interpreter %{ %run plus_zero --input 3xf32=-0,0,1 --fast-math | FileCheck %s --check-prefix=FAST %}
// EXACT: 3xf32=0,0,1
// FAST: 3xf32=-0,0,1
func.func @plus_zero(%x: !f) -> !f {
  %zero = arith.constant 0.0 : f64
  %0 = tenon.add %x, %zero : (!f, f64) -> !f
  return %0 : !f
}

// RUN: %run alpha --input 3xf32=1 --input 3xui8=200 --input f16=-60000 --input f16=40000 | FileCheck %s --check-prefix=ALPHA
// ALPHA: 3xf32=401,401,401
// ALPHA: f16=20000
func.func @alpha(%x: !f, %bytes: tensor<3xui8>, %a: tensor<f16>, %b: tensor<f16>) -> (!f, tensor<f16>) {
  %two = arith.constant 2 : i64
  %0 = tenon.add %x, %bytes alpha %two : (!f, tensor<3xui8>, i64) -> !f
  %1 = tenon.add %a, %b alpha %two : (tensor<f16>, tensor<f16>, i64) -> tensor<f16>
  return %0, %1 : !f, tensor<f16>
}

// RUN: %run addmm --input 1xbf16=-256 --input 1x2xbf16=256,1 --input f64=1 | FileCheck %s --check-prefix=ONCE
// RUN: %run addmm --input 1xbf16=nan --input 1x2xbf16=2,1 --input f64=0 | FileCheck %s --check-prefix=UNREAD
// ONCE: 1x1xbf16=1{{$}}
// UNREAD: 1x1xbf16=3{{$}}
func.func @addmm(%c: tensor<1xbf16>, %a: tensor<1x2xbf16>, %beta: f64) -> tensor<1x1xbf16> {
  %ones = tenon.constant dense<1.0> : tensor<2x1xbf16>
  %0 = tenon.addmm %c, %a, %ones beta %beta : (tensor<1xbf16>, tensor<1x2xbf16>, tensor<2x1xbf16>, f64) -> tensor<1x1xbf16>
  return %0 : tensor<1x1xbf16>
}

// 300 * 300 is past f16.
// RUN: %run addcmul --input f16=-60000 --input f16=300 | FileCheck %s --check-prefix=ADDCMUL
// ADDCMUL: f16=30000
func.func @addcmul(%x: tensor<f16>, %a: tensor<f16>) -> tensor<f16> {
  %0 = tenon.addcmul %x, %a, %a : (tensor<f16>, tensor<f16>, tensor<f16>) -> tensor<f16>
  return %0 : tensor<f16>
}
