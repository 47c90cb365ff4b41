// RUN: tensor-opt %s --split-input-file --verify-diagnostics

func.func @dtype(%state: tensor<632xi64>) {
  // expected-error @+1 {{result #1 must be ranked tensor of 32-bit float or 64-bit float values}}
  %next, %x = tenon.rand %state [4] : tensor<4xf16>
  return
}

// -----

func.func @shape(%state: tensor<632xi64>) {
  // expected-error @+1 {{declares shape}}
  %next, %x = tenon.randn %state [4] : tensor<5xf32>
  return
}

// -----

func.func @permutation(%state: tensor<632xi64>) {
  // expected-error @+1 {{needs one size}}
  %next, %x = tenon.randperm %state [2, 2] : tensor<2x2xi64>
  return
}

// -----

func.func @twister_state(%state: tensor<624xi32>) {
  // expected-error @+1 {{needs a state of 625 elements}}
  %next, %x = structured.mersenne_twister %state sizes [4] : tensor<624xi32> -> tensor<4xi32>
  return
}

// -----

func.func @twister_result(%state: tensor<625xi32>, %limit: i64) {
  // expected-error @+1 {{which is of i8 with 'below'}}
  %next, %x = structured.mersenne_twister %state below %limit sizes [4] : tensor<625xi32> -> tensor<4xi32>
  return
}

// -----

func.func @kernel_views(%words: memref<?xi32>, %count: index, %limit: i64) {
  kernel.region {
    %v = kernel.view %words[0] strides [1] : memref<?xi32>
    // expected-error @+1 {{needs a view of 'i8' with 1 stride}}
    kernel.mersenne_twister %count below %limit ins(%v) outs(%v, %v)
  }
  return
}
