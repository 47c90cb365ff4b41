// RUN: tensor-opt %s --split-input-file --verify-diagnostics --tenon-to-iree=target=iree-metal

func.func @doubles(%x: tensor<4xf64>) -> tensor<4xf64> {
  // expected-error @below {{has no lowering for a target without f64}}
  %0 = tenon.neg %x : (tensor<4xf64>) -> tensor<4xf64>
  return %0 : tensor<4xf64>
}

// -----

// A Python float is no such thing.
func.func @number(%x: tensor<4xf32>, %y: f64) -> tensor<4xf32> {
  %0 = tenon.mul %x, %y : (tensor<4xf32>, f64) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

// expected-error @below {{has no lowering to IREE, whose compiler does not end on recursion}}
func.func @recursion(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = call @recursion(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
