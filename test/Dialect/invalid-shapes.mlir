// RUN: tensor-opt %s --split-input-file --verify-diagnostics

func.func @reshape(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{cannot reshape [2, 3] to [5]}}
  %0 = tenon.reshape %x [5] : tensor<2x3xf32> -> tensor<5xf32>
  return
}

// -----

func.func @missing_size(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{needs an operand for each dynamic entry}}
  %0 = "tenon.reshape"(%x) {static_sizes = array<i64: -9223372036854775808>} : (tensor<2x3xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @expand(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{cannot broadcast an input of shape [2, 3] to [4, 3]}}
  %0 = tenon.expand %x [4, 3] : tensor<2x3xf32> -> tensor<4x3xf32>
  return
}

// -----

func.func @short_permutation(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{must name each of its input's 2 dimensions}}
  %0 = tenon.permute %x [0] : tensor<2x3xf32> -> tensor<2xf32>
  return
}

// -----

func.func @repeated_dimension(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{names dimension 0 twice}}
  %0 = tenon.permute %x [0, 0] : tensor<2x3xf32> -> tensor<2x2xf32>
  return
}

// -----

func.func @slice_dimension(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{names dimension -1 of a tensor of rank 2}}
  %0 = tenon.slice %x dim -1 [0, 1] : tensor<2x3xf32> -> tensor<2x1xf32>
  return
}

// -----

func.func @slice_step(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{attribute 'step' failed to satisfy constraint}}
  %0 = tenon.slice %x dim 0 [0, 1] step 0 : tensor<2x3xf32> -> tensor<1x3xf32>
  return
}

// -----

func.func @slice_source(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{needs a source of shape [1, 3]}}
  %0 = tenon.slice_scatter %x, %x dim 0 [0, 1] : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @concat(%x: tensor<2x3xf32>, %y: tensor<2x4xf32>) {
  // expected-error @+1 {{needs inputs of shape [?, 3], but has one of [2, 4]}}
  %0 = tenon.concat %x, %y dim 0 : (tensor<2x3xf32>, tensor<2x4xf32>) -> tensor<4x3xf32>
  return
}

// -----

func.func @pad_rank(%x: tensor<2x3xf32>, %f: f64) {
  // expected-error @+1 {{needs a low and a high amount for each dimension}}
  %0 = tenon.pad %x, %f low [1] high [1] : (tensor<2x3xf32>, f64) -> tensor<2x3xf32>
  return
}

// -----

func.func @crop(%x: tensor<2x3xf32>, %f: f64) {
  // expected-error @+1 {{crops more than a dimension of size 2 holds}}
  %0 = tenon.pad %x, %f low [-2, 0] high [-1, 0] : (tensor<2x3xf32>, f64) -> tensor<2x3xf32>
  return
}

// -----

func.func @strides(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{needs a stride for each size}}
  %0 = tenon.as_strided %x [2, 2] strides [1] offset [0] : tensor<2x3xf32> -> tensor<2x2xf32>
  return
}

// -----

func.func @empty_extreme(%x: tensor<0x3xf32>) {
  // expected-error @+1 {{cannot reduce dimension 0, which is empty}}
  %0 = tenon.argmax %x [0] : tensor<0x3xf32> -> tensor<3xi64>
  return
}

// -----

func.func @integer_mean(%n: tensor<2x3xi32>) {
  // expected-error @+1 {{needs an input of float or complex dtype}}
  %0 = tenon.mean %n [0] : tensor<2x3xi32> -> tensor<3xi32>
  return
}

// -----

func.func @index_dtype(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{needs indices of dtype i32 or i64}}
  %0 = tenon.gather %x, %x dim 0 : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @index_shape(%x: tensor<2x3xf32>, %i: tensor<2x4xi64>) {
  // expected-error @+1 {{has an index of shape [2, 4], which does not fit in an input}}
  %0 = tenon.gather %x, %i dim 0 : (tensor<2x3xf32>, tensor<2x4xi64>) -> tensor<2x4xf32>
  return
}

// -----

func.func @scatter_source(%x: tensor<2x3xf32>, %i: tensor<2x4xi64>) {
  // expected-error @+1 {{does not fit in a source}}
  %0 = tenon.scatter %x, %i, %x dim 1 : (tensor<2x3xf32>, tensor<2x4xi64>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @index_order(%x: tensor<2x3xf32>, %i: tensor<2x3xi32>) {
  // expected-error @+1 {{needs its dimensions in rising order}}
  %0 = tenon.index %x[%i, %i] dims [1, 0] : (tensor<2x3xf32>, tensor<2x3xi32>, tensor<2x3xi32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @index_count(%x: tensor<2x3xf32>, %i: tensor<2x3xi32>) {
  // expected-error @+1 {{needs an index, and a dimension for each}}
  %0 = tenon.index %x[%i] dims [0, 1] : (tensor<2x3xf32>, tensor<2x3xi32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @put_source(%x: tensor<2x3xf32>, %i: tensor<5xi64>) {
  // expected-error @+1 {{cannot broadcast a source of shape [2, 3] to [5, 3]}}
  %0 = tenon.index_put %x, %x[%i] dims [0] : (tensor<2x3xf32>, tensor<2x3xf32>, tensor<5xi64>) -> tensor<2x3xf32>
  return
}

// -----

func.func @scatter_reduction(%x: tensor<2xf32>, %i: tensor<2xi64>) {
  // expected-error @+1 {{either accumulates, or reduces by prod, amax or amin}}
  %0 = tenon.scatter %x, %i, %x dim 0 reduce "mean" : (tensor<2xf32>, tensor<2xi64>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @argsort_dtype(%x: tensor<2xf32>) {
  // expected-error @+1 {{declares element type f32}}
  %0 = tenon.argsort %x dim 0 : tensor<2xf32> -> tensor<2xf32>
  return
}
