// RUN: tensor-opt %s --split-input-file --verify-diagnostics

func.func @one_of_pytorchs(%x: tensor<4xf32>) {
  // expected-error @below {{'tenon.relu' is unknown; use 'tenon.maximum' of the tensor and 0}}
  %0 = tenon.relu %x : tensor<4xf32>
}

// -----

func.func @misspelled(%x: tensor<4xf32>) {
  // expected-error @below {{did you mean 'tenon.softmax'?}}
  %0 = tenon.sofmax %x dim 0 : tensor<4xf32>
}

// -----

func.func @like_no_other(%x: tensor<4xf32>) {
  // expected-error @below {{print tenon.export(model, inputs) to see}}
  %0 = tenon.hardswish %x : tensor<4xf32>
}
