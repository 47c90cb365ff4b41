// RUN: tensor-opt %s --tenon-to-linalg | mlir-opt | FileCheck %s

// CHECK-LABEL: @storage
// CHECK-SAME: tensor<4xi8> {tenon.dtype = ui8}) -> (tensor<4xi8> {tenon.dtype = i1})
// CHECK: arith.cmpi ult
// CHECK: arith.extui
func.func @storage(%x: tensor<4xui8>) -> tensor<4xi1> {
  %nine = arith.constant 9 : i64
  %0 = tenon.lt %x, %nine : (tensor<4xui8>, i64) -> tensor<4xi1>
  return %0 : tensor<4xi1>
}

// CHECK-LABEL: @complex_parts
// CHECK-SAME: tensor<4x2xf32> {tenon.dtype = complex<f32>}
// CHECK-NOT: complex.
// CHECK-COUNT-4: arith.mulf
func.func @complex_parts(%z: tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>> {
  %0 = tenon.neg %z : (tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>>
  %1 = tenon.mul %z, %0 : (tensor<4xcomplex<f32>>, tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>>
  return %1 : tensor<4xcomplex<f32>>
}

// CHECK-LABEL: @alpha_is_one_fma
// CHECK-NOT: arith.mulf
// CHECK: math.fma
// CHECK-NOT: arith.addf
func.func @alpha_is_one_fma(%x: tensor<4xf32>, %alpha: f64) -> tensor<4xf32> {
  %0 = tenon.add %x, %x alpha %alpha : (tensor<4xf32>, tensor<4xf32>, f64) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: @a_dynamic_size_may_be_one
// CHECK: cf.assert {{.*}}elementwise.mlir:[[@LINE+3]]: 'tenon.mul' op has sizes that do not broadcast
// CHECK: tensor.extract
func.func @a_dynamic_size_may_be_one(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %0 = tenon.mul %x, %y : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// CHECK-LABEL: @exact_sizes
// CHECK: cf.assert
// CHECK-NOT: tensor.extract
// CHECK: ins(%arg0, %arg1
func.func @exact_sizes(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> attributes {tenon.exact_sizes} {
  %0 = tenon.mul %x, %y : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// CHECK-LABEL: @sizes_of_one_origin
// CHECK-NOT: cf.assert
// CHECK-NOT: tensor.extract
func.func @sizes_of_one_origin(%x: tensor<?xf32>) -> tensor<?xf32> {
  %0 = tenon.exp %x : (tensor<?xf32>) -> tensor<?xf32>
  %1 = tenon.mul %x, %0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %1 : tensor<?xf32>
}
