// RUN: tensor-opt %s --split-input-file --verify-diagnostics

func.func @real(%x: tensor<8xf32>) {
  // expected-error @+1 {{needs an input of complex<f32> or complex<f64>, but has one of f32}}
  %0 = tenon.fft %x dim 0 : tensor<8xf32>
  return
}

// -----

func.func @dynamic_length(%x: tensor<?xf32>) {
  // expected-error @+1 {{needs a static length from 1 to 2^24}}
  %0 = tenon.rfft %x dim 0 : tensor<?xf32> -> tensor<?xcomplex<f32>>
  return
}

// -----

func.func @half_spectrum(%x: tensor<4xcomplex<f32>>) {
  // expected-error @+1 {{needs 5 elements for its length}}
  %0 = tenon.irfft %x dim 0 length 8 : tensor<4xcomplex<f32>> -> tensor<8xf32>
  return
}

// -----

func.func @large_factor(%x: tensor<1x17x2xf32>, %roots: tensor<2x17xf32>) {
  // expected-error @+1 {{needs a static N with no prime factor above 13}}
  %0 = structured.fft %x roots %roots sizes [1, 17] scale 1.0
      : tensor<1x17x2xf32>, tensor<2x17xf32> -> tensor<1x17x2xf32>
  return
}

// -----

func.func @real_roots(%x: tensor<1x4x2xf32>, %roots: tensor<2x4xf32>) {
  // expected-error @+1 {{has a tensor that does not fit its sizes}}
  %0 = structured.fft %x roots %roots sizes [1, 4] real scale 1.0
      : tensor<1x4x2xf32>, tensor<2x4xf32> -> tensor<1x5x2xf32>
  return
}

// -----

func.func @kernel_views(%x: memref<?xf32>, %rows: index) {
  kernel.region {
    %v = kernel.view %x[0] strides [16, 2] : memref<?xf32>
    // expected-error @+1 {{with 2 strides, of which the last is 1}}
    kernel.fft %rows by 4 scale 1.0 ins(%v, %v) outs(%v)
  }
  return
}
