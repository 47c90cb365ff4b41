// RUN: tensor-opt %s --split-input-file --verify-diagnostics

func.func @too_few_sizes(%x: tensor<4x8xf32>, %ids: tensor<4xi64>, %half: tensor<4x8xf16>, %scale: f32) {
  // expected-error @below {{expected 2 size values, got 1}}
  %0 = structured.scan %x sizes [4] dim 0 identity(0.0 : f32) {
  ^bb0(%a: f32, %b: f32):
    structured.yield %a : f32
  } : tensor<4x8xf32>
  return
}

// -----

func.func @other_sizes(%x: tensor<4x8xf32>, %ids: tensor<4xi64>, %half: tensor<4x8xf16>, %scale: f32) {
  // expected-error @below {{needs an input, sizes and a result of one shape}}
  %0 = structured.argsort %ids sizes [5] dim 0 : tensor<4xi64> -> tensor<4xi64>
  return
}

// -----

func.func @no_such_dimension(%x: tensor<4x8xf32>, %ids: tensor<4xi64>, %half: tensor<4x8xf16>, %scale: f32) {
  // expected-error @below {{names a dimension that its input lacks}}
  %0 = structured.argsort %ids sizes [4] dim 1 : tensor<4xi64> -> tensor<4xi64>
  return
}

// -----

func.func @narrow_accumulator(%x: tensor<4x8xf32>, %ids: tensor<4xi64>, %half: tensor<4x8xf16>, %scale: f32) {
  // expected-error @below {{needs an identity of the elements' type}}
  %0 = structured.scan %x sizes [4, 8] dim 0 identity(0.0 : f16) {
  ^bb0(%a: f32, %b: f32):
    structured.yield %a : f32
  } : tensor<4x8xf32>
  return
}

// -----

func.func @wrong_region(%x: tensor<4x8xf32>, %ids: tensor<4xi64>, %half: tensor<4x8xf16>, %scale: f32) {
  // expected-error @below {{needs a region that takes two 'f64' and yields one}}
  %0 = structured.scan %x sizes [4, 8] dim 0 identity(0.0 : f64) {
  ^bb0(%a: f32, %b: f32):
    structured.yield %a : f32
  } : tensor<4x8xf32>
  return
}

// -----

func.func @region_with_effects(%x: tensor<4x8xf32>, %ids: tensor<4xi64>, %half: tensor<4x8xf16>, %scale: f32) {
  // expected-error @below {{needs a region without side effects}}
  %0 = structured.scan %x sizes [4, 8] dim 0 identity(0.0 : f32) {
  ^bb0(%a: f32, %b: f32):
    kernel.await_checks
    structured.yield %a : f32
  } : tensor<4x8xf32>
  return
}

// -----

func.func @other_updates(%x: tensor<4x8xf32>, %ids: tensor<4xi64>, %half: tensor<4x8xf16>, %scale: f32) {
  // expected-error @below {{needs updates of the element type of its result}}
  %0 = structured.scatter %half into %x[%ids] sizes [4, 8] index_map affine_map<(i, j) -> (i)> dest_map affine_map<(i, j)[id] -> (id, j)> {
  ^bb0(%a: f32, %b: f32):
    structured.yield %a : f32
  } : tensor<4x8xf16> into tensor<4x8xf32>[tensor<4xi64>]
  return
}

// -----

func.func @bad_index_map(%x: tensor<4x8xf32>, %ids: tensor<4xi64>, %half: tensor<4x8xf16>, %scale: f32) {
  // expected-error @below {{needs an index_map that picks a loop}}
  %0 = structured.scatter %x into %x[%ids] sizes [4, 8] index_map affine_map<(i, j) -> (i, j)> dest_map affine_map<(i, j)[id] -> (id, j)> {
  ^bb0(%a: f32, %b: f32):
    structured.yield %a : f32
  } : tensor<4x8xf32> into tensor<4x8xf32>[tensor<4xi64>]
  return
}

// -----

func.func @bad_dest_map(%x: tensor<4x8xf32>, %ids: tensor<4xi64>, %half: tensor<4x8xf16>, %scale: f32) {
  // expected-error @below {{needs a dest_map that picks a loop or an index}}
  %0 = structured.scatter %x into %x[%ids] sizes [4, 8] index_map affine_map<(i, j) -> (i)> dest_map affine_map<(i, j)[id] -> (id + 1, j)> {
  ^bb0(%a: f32, %b: f32):
    structured.yield %a : f32
  } : tensor<4x8xf32> into tensor<4x8xf32>[tensor<4xi64>]
  return
}

// -----

func.func @attention_on_a_vector(%x: tensor<4x8xf32>, %ids: tensor<4xi64>, %half: tensor<4x8xf16>, %scale: f32) {
  // expected-error @below {{needs a result of rank 2 or more}}
  %0 = structured.attention %x, %x, %x scale %scale sizes [4, 4, 8] : tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32> scale f32 -> tensor<4xf32>
  return
}

// -----

func.func @narrow_attention(%x: tensor<4x8xf32>, %ids: tensor<4xi64>, %half: tensor<4x8xf16>, %scale: f32) {
  // expected-error @below {{needs a scale, a mask and a result of one type}}
  %0 = structured.attention %x, %x, %x scale %scale sizes [4, 4, 8, 8] : tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32> scale f32 -> tensor<4x8xf16>
  return
}

// -----

func.func @other_keys(%x: tensor<4x8xf32>, %ids: tensor<4xi64>, %half: tensor<4x8xf16>, %scale: f32) {
  // expected-error @below {{which does not fit its sizes}}
  %0 = structured.attention %x, %x, %x scale %scale sizes [4, 5, 8, 8] : tensor<4x8xf32>, tensor<4x8xf32>, tensor<4x8xf32> scale f32 -> tensor<4x8xf32>
  return
}

// -----

func.func @grad_of_other_sizes(%q: tensor<1x1x1x2x3xf32>, %k: tensor<1x1x2x3xf32>, %scale: f32) {
  // expected-error @+1 {{which does not fit its sizes and its scale}}
  %0:3 = structured.attention_grad %q, %q, %k, %k scale %scale sizes [1, 1, 1, 2, 5, 3, 3] : tensor<1x1x1x2x3xf32>, tensor<1x1x1x2x3xf32>, tensor<1x1x2x3xf32>, tensor<1x1x2x3xf32> scale f32
  return
}
