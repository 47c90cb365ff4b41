// The cases of docs/promotion.md: the right type verifies, and the usual mistake
// is explained. Execution/promotion.mlir runs them.
// RUN: tensor-opt %s --split-input-file --verify-diagnostics

func.func @zero_dim_does_not_widen(%x: tensor<2xf16>, %s: tensor<f64>) {
  %0 = tenon.mul %x, %s : (tensor<2xf16>, tensor<f64>) -> tensor<2xf16>
  // expected-error @+2 {{'tenon.mul' op declares element type f64, but its operands promote to f16}}
  // expected-note @+1 {{a 0-d f64 operand does not widen a f16 tensor; cast the tensor to compute in f64}}
  %1 = tenon.mul %x, %s : (tensor<2xf16>, tensor<f64>) -> tensor<2xf64>
  return
}

// -----

func.func @wider_tensor_wins(%s: tensor<bf16>, %x: tensor<2xbf16>, %y: tensor<2xf64>) {
  %0 = tenon.mul %s, %y : (tensor<bf16>, tensor<2xf64>) -> tensor<2xf64>
  %1 = tenon.mul %x, %y : (tensor<2xbf16>, tensor<2xf64>) -> tensor<2xf64>
  // expected-error @+2 {{declares element type bf16, but its operands promote to f64}}
  // expected-note @+1 {{the highest category wins}}
  %2 = tenon.mul %x, %y : (tensor<2xbf16>, tensor<2xf64>) -> tensor<2xbf16>
  return
}

// -----

func.func @integers_stay(%n: tensor<2xi32>) {
  %0 = tenon.mul %n, %n : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
  // expected-error @+2 {{declares element type i32, but its operands promote to f32}}
  // expected-note @+1 {{computes integers in the default dtype}}
  %1 = tenon.div %n, %n : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @numbers_give_the_default_dtype(%mask: tensor<2xi1>, %a: f64) {
  %0 = tenon.where %mask, %a, %a : (tensor<2xi1>, f64, f64) -> tensor<2xf32>
  %1 = tenon.where %mask, %a, %a {default_dtype = f64} : (tensor<2xi1>, f64, f64) -> tensor<2xf64>
  // expected-error @+2 {{declares element type f64, but its operands promote to f32}}
  // expected-note @+1 {{a float number gives the default dtype}}
  %2 = tenon.where %mask, %a, %a : (tensor<2xi1>, f64, f64) -> tensor<2xf64>
  return
}

// -----

func.func @in_place(%n: tensor<2xi32>, %h: tensor<2xf16>, %half: f64) {
  %0 = tenon.mul %n, %half : (tensor<2xi32>, f64) -> tensor<2xf32>
  %1 = tenon.inplace %h, %0 : (tensor<2xf16>, tensor<2xf32>) -> tensor<2xf16>
  // expected-error @+1 {{cannot store a result of dtype f32 in a target of dtype i32}}
  %2 = tenon.inplace %n, %0 : (tensor<2xi32>, tensor<2xf32>) -> tensor<2xi32>
  return
}

// -----

func.func @comparisons_give_bool(%x: tensor<2xf32>) {
  // expected-error @+2 {{declares element type f32, but its operands give i1}}
  // expected-note @+1 {{gives i1, whatever its operands are}}
  %0 = tenon.lt %x, %x : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @magnitude_is_real(%z: tensor<2xcomplex<f32>>) {
  %0 = tenon.abs %z : (tensor<2xcomplex<f32>>) -> tensor<2xf32>
  // expected-error @+2 {{declares element type complex<f32>, but its operands give f32}}
  // expected-note @+1 {{gives a real result}}
  %1 = tenon.abs %z : (tensor<2xcomplex<f32>>) -> tensor<2xcomplex<f32>>
  return
}

// -----

func.func @sums_widen_integers(%n: tensor<2xi8>) {
  // expected-error @+1 {{declares element type i8, but its operands give i64}}
  %0 = tenon.sum %n [0] : tensor<2xi8> -> tensor<i8>
  return
}

// -----

func.func @products_do_not_promote(%a: tensor<2x2xbf16>, %b: tensor<2x2xf32>) {
  // expected-error @+2 {{has operands of dtypes bf16 and f32}}
  // expected-note @+1 {{does not promote}}
  %0 = tenon.matmul %a, %b : (tensor<2x2xbf16>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}
