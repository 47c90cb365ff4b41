// RUN: tensor-opt %s --split-input-file --verify-diagnostics

func.func @broadcast(%x: tensor<2x3xf32>, %y: tensor<2xf32>) {
  // expected-error @+1 {{cannot broadcast shapes [2, 3] and [2]: sizes 3 and 2 differ, and neither is 1}}
  %0 = tenon.add %x, %y : (tensor<2x3xf32>, tensor<2xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @result_shape(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{declares shape [3, ?], but its operands give [2, 3]}}
  %0 = tenon.neg %x : (tensor<2x3xf32>) -> tensor<3x?xf32>
  return
}

// -----

func.func @no_number(%x: tensor<2x3xf32>, %s: f32) {
  // expected-error @+1 {{must be tensor of a PyTorch dtype}}
  %0 = tenon.mul %x, %s : (tensor<2x3xf32>, f32) -> tensor<2x3xf32>
  return
}

// -----

func.func @too_many_elements(%x: tensor<1000000000x1000000000xf32>) {
  // expected-error @+1 {{must be tensor of a PyTorch dtype}}
  %0 = tenon.neg %x : (tensor<1000000000x1000000000xf32>) -> tensor<?x?xf32>
  return
}

// -----

func.func @bool_subtraction(%x: tensor<2x3xf32>, %b: i1) {
  // expected-error @+1 {{is not defined on a bool operand}}
  %0 = tenon.sub %x, %b : (tensor<2x3xf32>, i1) -> tensor<2x3xf32>
  return
}

// -----

func.func @domain(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{is defined on bool or integer dtypes, but its operands promote to f32}}
  %0 = tenon.bitwise_and %x, %x : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @float_alpha(%n: tensor<2x3xi32>, %a: f64) {
  // expected-error @+1 {{has a float alpha, but an integer or bool result}}
  %0 = tenon.add %n, %n alpha %a : (tensor<2x3xi32>, tensor<2x3xi32>, f64) -> tensor<2x3xi32>
  return
}

// -----

func.func @bool_alpha(%x: tensor<2x3xf32>, %a: i1) {
  // expected-error @+1 {{has a bool alpha}}
  %0 = tenon.add %x, %x alpha %a : (tensor<2x3xf32>, tensor<2x3xf32>, i1) -> tensor<2x3xf32>
  return
}

// -----

func.func @complex_alpha(%x: tensor<2x3xf32>, %a: complex<f64>) {
  // expected-error @+1 {{has a complex alpha, but a real result}}
  %0 = tenon.add %x, %x alpha %a : (tensor<2x3xf32>, tensor<2x3xf32>, complex<f64>) -> tensor<2x3xf32>
  return
}

// -----

func.func @condition(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{needs a condition of bool dtype, but has one of f32}}
  %0 = tenon.where %x, %x, %x : (tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @no_bound(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{needs a min or a max}}
  %0 = tenon.clamp %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @cast_shape(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{declares shape [6]}}
  %0 = tenon.cast %x : tensor<2x3xf32> -> tensor<6xf16>
  return
}

// -----

func.func @in_place_shape(%x: tensor<2x3xf32>, %t: tensor<3xf32>) {
  // expected-error @+1 {{needs a value of shape [3], but has one of [2, 3]}}
  %0 = tenon.inplace %t, %x : (tensor<3xf32>, tensor<2x3xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @item_shape(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{needs an input of shape []}}
  %0 = tenon.item %x : tensor<2x3xf32> -> f64
  return
}

// -----

func.func @negative_size(%f: f64) {
  // expected-error @+1 {{has a negative entry in its sizes}}
  %0 = tenon.full [-2], %f : f64 -> tensor<?xf32>
  return
}

// -----

func.func @iota_dtype() {
  // expected-error @+1 {{declares element type f32}}
  %0 = tenon.iota [2] : tensor<2xf32>
  return
}

// -----

func.func @bitcast_width(%x: tensor<2xf32>) {
  // expected-error @+1 {{cannot read the bits of f32 as i16}}
  %0 = tenon.bitcast %x : tensor<2xf32> -> tensor<2xi16>
  return
}

// -----

func.func @complex_of_integers(%n: tensor<2xi32>) {
  // expected-error @+1 {{a real part}}
  %0 = tenon.complex %n, %n : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xcomplex<f32>>
  return
}
