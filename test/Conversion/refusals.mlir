// RUN: tensor-opt %s --tenon-convert-to-linalg --split-input-file --verify-diagnostics

func.func @complex_product(%z: tensor<?xcomplex<f32>>) -> tensor<complex<f32>> {
  // expected-error @+1 {{'tenon.prod' op has no lowering for complex numbers}}
  %0 = tenon.prod %z [0] : tensor<?xcomplex<f32>> -> tensor<complex<f32>>
  return %0 : tensor<complex<f32>>
}

// -----

func.func @implicit_promotion(%x: tensor<2xf32>, %n: i64) -> tensor<2xf32> {
  // expected-error @+1 {{has no lowering before --tenon-explicit-promotion}}
  %0 = tenon.add %x, %n : (tensor<2xf32>, i64) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// -----

func.func @elided_constant() -> tensor<2xf32> {
  // expected-error @+1 {{lacks its data}}
  %0 = tenon.constant dense_resource<__elided__> : tensor<2xf32>
  return %0 : tensor<2xf32>
}

// -----

func.func @certain_to_be_too_large(%zero: i64) -> tensor<?x?xf32> {
  %n = arith.constant 4294967296 : index
  // expected-error @+1 {{'tenon.full' op has more than 2^48 elements}}
  %0 = tenon.full [%n, %n], %zero : i64 -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}

// -----

func.func @certain_to_differ(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %n = arith.constant 3 : index
  %0 = tenon.slice %x dim 0 [0, %n] : tensor<4x4xf32> -> tensor<?x4xf32>
  // expected-error @+1 {{'tenon.matmul' op has inner sizes that differ}}
  %1 = tenon.matmul %x, %0 : (tensor<4x4xf32>, tensor<?x4xf32>) -> tensor<4x4xf32>
  return %1 : tensor<4x4xf32>
}
