// RUN: tensor-opt %s --tenon-explicit-promotion | FileCheck %s

// CHECK-LABEL: @numbers_become_tensors
// CHECK-NEXT: %[[X:.*]] = tenon.cast %arg0 : tensor<4xi32> -> tensor<4xf32>
// CHECK-NEXT: %[[N:.*]] = tenon.cast %arg1 : f64 -> tensor<f32>
// CHECK-NEXT: tenon.add %[[X]], %[[N]]
func.func @numbers_become_tensors(%x: tensor<4xi32>, %n: f64) -> tensor<4xf32> {
  %0 = tenon.add %x, %n : (tensor<4xi32>, f64) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: @only_the_right_of_mul_is_precise
// CHECK: tenon.cast %arg1 : f64 -> tensor<f32>
// CHECK: tenon.mul {{.*}} (tensor<4xf32>, tensor<f32>)
// CHECK: tenon.cast %arg1 : f64 -> tensor<f16>
// CHECK: tenon.mul {{.*}} (tensor<f16>, tensor<4xf16>)
func.func @only_the_right_of_mul_is_precise(%x: tensor<4xf16>, %n: f64) -> tensor<4xf16> {
  %0 = tenon.mul %x, %n : (tensor<4xf16>, f64) -> tensor<4xf16>
  %1 = tenon.mul %n, %0 : (f64, tensor<4xf16>) -> tensor<4xf16>
  return %1 : tensor<4xf16>
}

// CHECK-LABEL: @nothing_to_do
// CHECK-NOT: tenon.cast
func.func @nothing_to_do(%c: tensor<4xi1>, %x: tensor<4xf16>) -> tensor<4xf16> {
  %0 = tenon.where %c, %x, %x : (tensor<4xi1>, tensor<4xf16>, tensor<4xf16>) -> tensor<4xf16>
  return %0 : tensor<4xf16>
}
