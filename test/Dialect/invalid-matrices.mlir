// RUN: tensor-opt %s --split-input-file --verify-diagnostics

func.func @rank(%x: tensor<4xf32>) {
  // expected-error @+1 {{needs matrices, which have rank 2 or more}}
  %0:2 = tenon.qr %x : (tensor<4xf32>) -> (tensor<4xf32>, tensor<f32>)
  return
}

// -----

func.func @dtype(%x: tensor<4x4xbf16>) {
  // expected-error @+1 {{needs matrices of f32 or f64, but has bf16}}
  %0:3 = tenon.lu %x : (tensor<4x4xbf16>) -> (tensor<4x4xbf16>, tensor<4xi32>, tensor<i32>)
  return
}

// -----

func.func @square(%x: tensor<4x3xf32>) {
  // expected-error @+1 {{needs square matrices, but has [4, 3]}}
  %0:2 = tenon.cholesky %x : (tensor<4x3xf32>) -> (tensor<4x3xf32>, tensor<i32>)
  return
}

// -----

func.func @batches(%x: tensor<2x4x4xf32>, %rhs: tensor<4x1xf32>) {
  // expected-error @+1 {{needs a right-hand side of shape [2, 4, ?], but has one of [4, 1]}}
  %0 = tenon.triangular_solve %x, %rhs : (tensor<2x4x4xf32>, tensor<4x1xf32>) -> tensor<4x1xf32>
  return
}

// -----

func.func @pivots(%x: tensor<4x1xf32>, %pivots: tensor<4xi64>) {
  // expected-error @+1 {{needs pivots of i32}}
  %0 = tenon.swap_rows %x, %pivots : (tensor<4x1xf32>, tensor<4xi64>) -> tensor<4x1xf32>
  return
}

// -----

func.func @kind(%x: tensor<1x4x4xf32>) {
  // expected-error @+1 {{needs the kind 'cholesky', 'lu' or 'qr'}}
  %0:2 = structured.factorize "svd" %x sizes [1, 4, 4] : tensor<1x4x4xf32>, tensor<1x4xf32>
  return
}

// -----

func.func @sizes(%x: tensor<1x3x3xf32>, %rhs: tensor<1x4x2xf32>) {
  // expected-error @+1 {{has a 'tensor<1x3x3xf32>', which does not fit its sizes}}
  %0 = structured.triangular_solve %x, %rhs sizes [1, 4, 2] : tensor<1x3x3xf32>, tensor<1x4x2xf32>
  return
}
