// RUN: tensor-opt %s --canonicalize | FileCheck %s

!f = tensor<?xf32>
!n = tensor<4xi32>
!h = tensor<4xbf16>
!z = tensor<4xcomplex<f32>>

// CHECK-LABEL: @exact
// CHECK-NEXT: return %arg0, %arg0, %arg0, %arg0, %arg0, %arg1, %arg1, %arg1
func.func @exact(%x: !f, %n: !n) -> (!f, !f, !f, !f, !f, !n, !n, !n) {
  %one = arith.constant 1 : i64
  %zero = arith.constant 0 : i64
  %minus_zero = arith.constant -0.0 : f64
  %ones = tenon.constant dense<1> : tensor<4xi8>
  %0 = tenon.mul %x, %one : (!f, i64) -> !f
  %1 = tenon.mul %one, %x : (i64, !f) -> !f
  %2 = tenon.div %x, %one : (!f, i64) -> !f
  %3 = tenon.sub %x, %zero : (!f, i64) -> !f
  %4 = tenon.add %x, %minus_zero : (!f, f64) -> !f
  %5 = tenon.add %n, %zero : (!n, i64) -> !n
  %6 = tenon.add %zero, %n : (i64, !n) -> !n
  %7 = tenon.mul %ones, %n : (tensor<4xi8>, !n) -> !n
  return %0, %1, %2, %3, %4, %5, %6, %7 : !f, !f, !f, !f, !f, !n, !n, !n
}

// CHECK-LABEL: @a_cast_remains
// CHECK-NEXT: tenon.cast %arg0 : tensor<4xi32> -> tensor<4xf32>
// CHECK-NEXT: tenon.cast %arg1 : tensor<4xi1> -> tensor<4xi64>
// CHECK-NEXT: return
func.func @a_cast_remains(%n: !n, %b: tensor<4xi1>) -> (tensor<4xf32>, tensor<4xi64>) {
  %one = arith.constant 1.0 : f64
  %zero = arith.constant 0 : i64
  %0 = tenon.mul %n, %one : (!n, f64) -> tensor<4xf32>
  %1 = tenon.add %b, %zero : (tensor<4xi1>, i64) -> tensor<4xi64>
  return %0, %1 : tensor<4xf32>, tensor<4xi64>
}

// CHECK-LABEL: @a_broadcast_remains
// CHECK-NEXT: tenon.expand %arg0{{ ?}}[3, 4]
// CHECK-NEXT: return
func.func @a_broadcast_remains(%n: !n) -> tensor<3x4xi32> {
  %ones = tenon.constant dense<1> : tensor<3x1xi32>
  %0 = tenon.mul %n, %ones : (!n, tensor<3x1xi32>) -> tensor<3x4xi32>
  return %0 : tensor<3x4xi32>
}

// CHECK-LABEL: @no_identities
// CHECK: tenon.mul %arg0
// CHECK: tenon.div %{{.*}}, %arg1
// CHECK: tenon.sub %{{.*}}, %arg1
// CHECK: tenon.mul %arg1
// CHECK: tenon.mul %arg1
// CHECK: tenon.mul %arg2
func.func @no_identities(%z: !z, %x: !f, %h: !h) -> (!z, !f, !f, !f, tensor<4xf32>, !h) {
  %one = arith.constant 1 : i64
  %zero = arith.constant 0 : i64
  // Infinity times 0i is NaN.
  %0 = tenon.mul %z, %one : (!z, i64) -> !z
  %1 = tenon.div %one, %x : (i64, !f) -> !f
  %2 = tenon.sub %zero, %x : (i64, !f) -> !f
  %3 = tenon.mul %x, %zero : (!f, i64) -> !f
  // The sizes may fail to broadcast.
  %ones = tenon.constant dense<1.0> : tensor<4xf32>
  %4 = tenon.mul %x, %ones : (!f, tensor<4xf32>) -> tensor<4xf32>
  // This number is 1 in bf16, but is read in f32.
  %near = arith.constant 1.003 : f64
  %5 = tenon.mul %h, %near : (!h, f64) -> !h
  return %0, %1, %2, %3, %4, %5 : !z, !f, !f, !f, tensor<4xf32>, !h
}

// CHECK-LABEL: @plus_zero_stays
// CHECK: tenon.add %arg0
// CHECK: tenon.sub %arg0
func.func @plus_zero_stays(%x: !f) -> (!f, !f) {
  %zero = arith.constant 0.0 : f64
  %minus_zero = arith.constant -0.0 : f64
  %0 = tenon.add %x, %zero : (!f, f64) -> !f
  %1 = tenon.sub %x, %minus_zero : (!f, f64) -> !f
  return %0, %1 : !f, !f
}

// CHECK-LABEL: @plus_zero_goes
// CHECK-NOT: tenon.add
// CHECK: return %arg0
func.func @plus_zero_goes(%x: !f) -> (!f, !f, tensor<?xi1>) {
  %zero = arith.constant 0.0 : f64
  %allowed = tenon.add %x, %zero fastmath<nsz> : (!f, f64) -> !f
  %magnitude = tenon.abs %x : (!f) -> !f
  %never_negative = tenon.add %zero, %magnitude : (f64, !f) -> !f
  %unseen = tenon.add %x, %zero : (!f, f64) -> !f
  %less = tenon.lt %unseen, %x : (!f, !f) -> tensor<?xi1>
  return %allowed, %never_negative, %less : !f, !f, tensor<?xi1>
}

// CHECK-LABEL: @in_a_region
// CHECK-NOT: tenon.mul
// CHECK: tenon.neg
func.func @in_a_region(%x: !f, %count: index) -> !f {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f64
  %0 = scf.for %i = %c0 to %count step %c1 iter_args(%y = %x) -> !f {
    %same = tenon.mul %y, %one : (!f, f64) -> !f
    %next = tenon.neg %same : (!f) -> !f
    scf.yield %next : !f
  }
  return %0 : !f
}
