// RUN: tensor-opt %s --split-input-file --verify-diagnostics

func.func @weight(%x: tensor<1x8xf32>, %w: tensor<3x2x4xi16>, %s: tensor<3x2xf32>) {
  // expected-error @+1 {{needs a weight of i8 or ui8}}
  %0 = tenon.quantized_matmul %x, %w scale %s : (tensor<1x8xf32>, tensor<3x2x4xi16>, tensor<3x2xf32>) -> tensor<1x3xf32>
  return
}

// -----

func.func @input(%x: tensor<1x8xf64>, %w: tensor<3x2x4xi8>, %s: tensor<3x2xf64>) {
  // expected-error @+1 {{needs an input of f32, f16, bf16, i8 or ui8}}
  %0 = tenon.quantized_matmul %x, %w scale %s : (tensor<1x8xf64>, tensor<3x2x4xi8>, tensor<3x2xf64>) -> tensor<1x3xf32>
  return
}

// -----

func.func @scale_of_floats(%x: tensor<1x8xbf16>, %w: tensor<3x2x4xi8>, %s: tensor<3x2xf32>) {
  // expected-error @+1 {{has an input of floats, so it needs a scale of that dtype}}
  %0 = tenon.quantized_matmul %x, %w scale %s : (tensor<1x8xbf16>, tensor<3x2x4xi8>, tensor<3x2xf32>) -> tensor<1x3xf32>
  return
}

// -----

func.func @zero_point_of_integers(%x: tensor<1x8xi8>, %w: tensor<3x2x4xi8>, %s: tensor<3x2xf32>) {
  // expected-error @+1 {{a zero point of the weight's dtype}}
  %0 = tenon.quantized_matmul %x, %w scale %s zero_point %s
      : (tensor<1x8xi8>, tensor<3x2x4xi8>, tensor<3x2xf32>, tensor<3x2xf32>) -> tensor<1x3xf32>
  return
}

// -----

func.func @dynamic_weight(%x: tensor<1x8xf32>, %w: tensor<?x2x4xi8>, %s: tensor<?x2xf32>) {
  // expected-error @+1 {{a weight of rank 3 with static sizes}}
  %0 = tenon.quantized_matmul %x, %w scale %s : (tensor<1x8xf32>, tensor<?x2x4xi8>, tensor<?x2xf32>) -> tensor<1x?xf32>
  return
}

// -----

func.func @columns(%x: tensor<1x9xf32>, %w: tensor<3x2x4xi8>, %s: tensor<3x2xf32>) {
  // expected-error @+1 {{needs an input with 8 columns}}
  %0 = tenon.quantized_matmul %x, %w scale %s : (tensor<1x9xf32>, tensor<3x2x4xi8>, tensor<3x2xf32>) -> tensor<1x3xf32>
  return
}

// -----

func.func @scales(%x: tensor<1x8xf32>, %w: tensor<3x2x4xi8>, %s: tensor<3x1xf32>) {
  // expected-error @+1 {{needs a scale and a zero point of shape [3, 2]}}
  %0 = tenon.quantized_matmul %x, %w scale %s : (tensor<1x8xf32>, tensor<3x2x4xi8>, tensor<3x1xf32>) -> tensor<1x3xf32>
  return
}

// -----

func.func @input_zero_points(%x: tensor<1x8xi8>, %w: tensor<3x2x4xi8>, %s: tensor<3x2xf32>, %z: tensor<2xi8>) {
  // expected-error @+1 {{an input zero point}}
  %0 = tenon.quantized_matmul %x, %w scale %s input_zero_point %z
      : (tensor<1x8xi8>, tensor<3x2x4xi8>, tensor<3x2xf32>, tensor<2xi8>) -> tensor<1x3xf32>
  return
}

// -----

func.func @structured_sizes(%x: tensor<1x8xf32>, %w: tensor<3x2x4xi8>, %s: tensor<3x2xf32>) {
  // expected-error @+1 {{which does not fit its sizes}}
  %0 = structured.quantized_matmul %x, %w scale %s sizes [1, 3, 4, 2]
      : tensor<1x8xf32>, tensor<3x2x4xi8> scale tensor<3x2xf32> -> tensor<1x3xf32>
  return
}

// -----

func.func @kernel_views(%x: memref<?xf32>, %rows: index) {
  kernel.region {
    %v = kernel.view %x[0] strides [8, 1] : memref<?xf32>
    // expected-error @+1 {{needs a view of 'i8' with 3 strides}}
    kernel.quantized_matmul %rows by [3, 2, 4] ins(%v, %v) scale %v outs(%v)
  }
  return
}

// -----

func.func @kernel_output(%x: memref<?xf32>, %bytes: memref<?xi8>, %rows: index) {
  kernel.region {
    %v = kernel.view %x[0] strides [1, 8] : memref<?xf32>
    %w = kernel.view %bytes[0] strides [8, 4, 1] : memref<?xi8>
    // expected-error @+1 {{needs an output whose columns are adjacent}}
    kernel.quantized_matmul %rows by [3, 2, 4] ins(%v, %w) scale %v outs(%v)
  }
  return
}

// -----

// expected-error @+1 {{must be an array<i64> with the least value and the greatest}}
func.func @empty_range(%w: tensor<2xi8> {tenon.frozen, tenon.value_range = array<i64: 1, 0>}) {
  return
}

// -----

// expected-error @+1 {{belongs on a public function's frozen argument of integers}}
func.func @range_that_is_not_frozen(%w: tensor<2xi8> {tenon.value_range = array<i64: 0, 1>}) {
  return
}
