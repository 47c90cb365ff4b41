// RUN: tensor-opt %s --canonicalize | FileCheck %s

!f = tensor<2x2xf32>
!h = tensor<2x2xf16>
!b = tensor<1x2x2xbf16>

// CHECK-LABEL: @alpha_on_a_narrow_operand
// CHECK-DAG: %[[ALPHA:.*]] = tenon.constant dense<2.000000e+00> : tensor<f32>
// CHECK-DAG: %[[Y:.*]] = tenon.cast %arg1 : tensor<2x2xui8> -> tensor<2x2xf32>
// CHECK: %[[PRODUCT:.*]] = tenon.mul %[[Y]], %[[ALPHA]] fastmath<contract>
// CHECK: tenon.add %arg0, %[[PRODUCT]] fastmath<contract>
func.func @alpha_on_a_narrow_operand(%x: !f, %y: tensor<2x2xui8>) -> !f {
  %two = arith.constant 2 : i64
  %0 = tenon.add %x, %y alpha %two : (!f, tensor<2x2xui8>, i64) -> !f
  return %0 : !f
}

// CHECK-LABEL: @alpha_in_the_compute_dtype
// CHECK: tenon.mul {{.*}} fastmath<contract> : (tensor<2x2xf32>, tensor<f32>)
// CHECK: tenon.sub {{.*}} fastmath<contract> : (tensor<2x2xf32>, tensor<2x2xf32>)
// CHECK: tenon.cast %{{.*}} : tensor<2x2xf32> -> tensor<2x2xf16>
func.func @alpha_in_the_compute_dtype(%x: !h, %alpha: f64) -> !h {
  %0 = tenon.sub %x, %x alpha %alpha : (!h, !h, f64) -> !h
  return %0 : !h
}

// CHECK-LABEL: @decomposition_uncovers_an_identity
// CHECK-NEXT: return %arg0
func.func @decomposition_uncovers_an_identity(%n: tensor<2xi32>) -> tensor<2xi32> {
  %zero = arith.constant 0 : i64
  %0 = tenon.add %n, %n alpha %zero : (tensor<2xi32>, tensor<2xi32>, i64) -> tensor<2xi32>
  return %0 : tensor<2xi32>
}

// A complex add would multiply the product by 1 + 0i again.
// CHECK-LABEL: @complex_alpha_stays
// CHECK-NEXT: tenon.add %arg0, %arg0 alpha
func.func @complex_alpha_stays(%z: tensor<complex<f32>>, %alpha: f64) -> tensor<complex<f32>> {
  %0 = tenon.add %z, %z alpha %alpha : (tensor<complex<f32>>, tensor<complex<f32>>, f64) -> tensor<complex<f32>>
  return %0 : tensor<complex<f32>>
}

// CHECK-LABEL: @addcmul_rounds_once
// CHECK: tenon.mul {{.*}} -> tensor<2x2xf32>
// CHECK: tenon.add {{.*}} -> tensor<2x2xf32>
// CHECK-NEXT: tenon.cast
// CHECK-NEXT: return
func.func @addcmul_rounds_once(%x: !h) -> !h {
  %0 = tenon.addcmul %x, %x, %x : (!h, !h, !h) -> !h
  return %0 : !h
}

// CHECK-LABEL: @addmm_rounds_once
// CHECK: %[[PRODUCT:.*]] = tenon.matmul %arg1, %arg1 accumulator {{.*}} -> tensor<2x2xf32>
// CHECK: %[[SUM:.*]] = tenon.add %[[PRODUCT]], {{.*}} -> tensor<2x2xf32>
// CHECK-NEXT: tenon.cast %[[SUM]]
func.func @addmm_rounds_once(%c: !h, %a: !h) -> !h {
  %0 = tenon.addmm %c, %a, %a : (!h, !h, !h) -> !h
  return %0 : !h
}

// CHECK-LABEL: @beta_zero_drops_the_input
// CHECK-NEXT: tenon.matmul %arg1, %arg1 accumulator
// CHECK-NEXT: tenon.cast
// CHECK-NEXT: return
func.func @beta_zero_drops_the_input(%c: !b, %a: !b) -> !b {
  %zero = arith.constant 0.0 : f64
  %0 = tenon.baddbmm %c, %a, %a beta %zero : (!b, !b, !b, f64) -> !b
  return %0 : !b
}

// CHECK-LABEL: @beta_known_at_run_time
// CHECK: %[[PRODUCT:.*]] = tenon.matmul
// CHECK: %[[SUM:.*]] = tenon.add %[[PRODUCT]]
// CHECK: tenon.where %{{.*}}, %[[PRODUCT]], %[[SUM]]
func.func @beta_known_at_run_time(%c: !f, %a: !f, %beta: f64) -> !f {
  %0 = tenon.addmm %c, %a, %a beta %beta : (!f, !f, !f, f64) -> !f
  return %0 : !f
}
