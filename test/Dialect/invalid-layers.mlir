// RUN: tensor-opt %s --split-input-file --verify-diagnostics

func.func @inner_sizes(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{the inner sizes 3 and 2 differ}}
  %0 = tenon.matmul %x, %x : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @zero_dim(%s: tensor<f32>) {
  // expected-error @+1 {{cannot multiply a 0-d tensor}}
  %0 = tenon.matmul %s, %s : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @addmm_input(%x: tensor<2x3xf32>, %m: tensor<2x2xf32>) {
  // expected-error @+1 {{cannot broadcast an input of shape [2, 3] to [2, 2]}}
  %0 = tenon.addmm %x, %m, %m : (tensor<2x3xf32>, tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @baddbmm_rank(%m: tensor<2x2xf32>) {
  // expected-error @+1 {{multiplies tensors of rank 3}}
  %0 = tenon.baddbmm %m, %m, %m : (tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @baddbmm_batches(%a: tensor<1x2x2xf32>, %b: tensor<3x2x2xf32>) {
  // expected-error @+1 {{has batches of 1 and 3 matrices}}
  %0 = tenon.baddbmm %a, %a, %b : (tensor<1x2x2xf32>, tensor<1x2x2xf32>, tensor<3x2x2xf32>) -> tensor<3x2x2xf32>
  return
}

// -----

func.func @channels(%x: tensor<1x4x5xf32>, %w: tensor<2x3x1xf32>) {
  // expected-error @+1 {{has 4 channels in a group, but a weight for 3}}
  %0 = tenon.convolution %x, %w stride [1] padding [0] dilation [1] : (tensor<1x4x5xf32>, tensor<2x3x1xf32>) -> tensor<?x?x?xf32>
  return
}

// -----

func.func @groups(%x: tensor<1x4x5xf32>, %w: tensor<3x2x1xf32>) {
  // expected-error @+1 {{cannot split its channels and features into 2 groups}}
  %0 = tenon.convolution %x, %w stride [1] padding [0] dilation [1] groups 2 : (tensor<1x4x5xf32>, tensor<3x2x1xf32>) -> tensor<?x?x?xf32>
  return
}

// -----

func.func @window(%x: tensor<1x4x5xf32>, %w: tensor<2x4x3xf32>) {
  // expected-error @+1 {{has a window that spans 7, on a padded size of 5}}
  %0 = tenon.convolution %x, %w stride [1] padding [0] dilation [3] : (tensor<1x4x5xf32>, tensor<2x4x3xf32>) -> tensor<?x?x?xf32>
  return
}

// -----

func.func @zero_stride(%x: tensor<1x4x5xf32>, %w: tensor<2x4x3xf32>) {
  // expected-error @+1 {{a stride and a dilation from 1}}
  %0 = tenon.convolution %x, %w stride [0] padding [0] dilation [1] : (tensor<1x4x5xf32>, tensor<2x4x3xf32>) -> tensor<?x?x?xf32>
  return
}

// -----

func.func @missing_stride(%x: tensor<1x4x5xf32>, %w: tensor<2x4x3xf32>) {
  // expected-error @+1 {{for each of its 1 spatial dimensions}}
  %0 = tenon.convolution %x, %w stride [] padding [0] dilation [1] : (tensor<1x4x5xf32>, tensor<2x4x3xf32>) -> tensor<?x?x?xf32>
  return
}

// -----

func.func @pool_padding(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{pads by more than half its window}}
  %0 = tenon.avg_pool %x window [2] stride [1] padding [2] : tensor<2x3xf32> -> tensor<2x6xf32>
  return
}

// -----

func.func @integer_softmax(%n: tensor<2x3xi32>) {
  // expected-error @+1 {{needs an input of float dtype}}
  %0 = tenon.softmax %n dim 1 : tensor<2x3xi32> -> tensor<2x3xi32>
  return
}

// -----

func.func @norm_weight(%x: tensor<2x3xf32>, %w: tensor<2xf32>) {
  // expected-error @+1 {{needs a weight and a bias of shape [3]}}
  %0 = tenon.layer_norm %x weight %w dim 1 : (tensor<2x3xf32>, tensor<2xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @mask_shape(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{cannot broadcast a mask of shape [2, 3] to [2, 2]}}
  %0 = tenon.attention %x, %x, %x mask %x : (tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @mask_dtype(%x: tensor<2x3xf32>, %m: tensor<2x2xi8>) {
  // expected-error @+1 {{needs a mask that is bool}}
  %0 = tenon.attention %x, %x, %x mask %m : (tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x2xi8>) -> tensor<2x3xf32>
  return
}

// -----

func.func @grad_rank(%g: tensor<2x3xf32>, %q: tensor<2x3xf32>, %k: tensor<2x3xf32>, %v: tensor<2x3xf32>) {
  // expected-error @+1 {{of rank 4}}
  %0:3 = tenon.attention_grad %g, %q, %k, %v : (tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>)
  return
}

// -----

func.func @grad_heads(%g: tensor<1x4x2x3xf32>, %q: tensor<1x4x2x3xf32>, %k: tensor<1x3x2x3xf32>, %v: tensor<1x3x2x3xf32>) {
  // expected-error @+1 {{cannot share its key's heads evenly}}
  %0:3 = tenon.attention_grad %g, %q, %k, %v : (tensor<1x4x2x3xf32>, tensor<1x4x2x3xf32>, tensor<1x3x2x3xf32>, tensor<1x3x2x3xf32>) -> (tensor<1x4x2x3xf32>, tensor<1x3x2x3xf32>, tensor<1x3x2x3xf32>)
  return
}

// -----

func.func @grad_key(%g: tensor<1x1x2x3xf32>, %q: tensor<1x1x2x3xf32>, %k: tensor<1x1x2x4xf32>, %v: tensor<1x1x2x3xf32>) {
  // expected-error @+1 {{a key}}
  %0:3 = tenon.attention_grad %g, %q, %k, %v : (tensor<1x1x2x3xf32>, tensor<1x1x2x3xf32>, tensor<1x1x2x4xf32>, tensor<1x1x2x3xf32>) -> (tensor<1x1x2x3xf32>, tensor<1x1x2x4xf32>, tensor<1x1x2x3xf32>)
  return
}

// -----

func.func @grad_value(%g: tensor<1x1x2x3xf32>, %q: tensor<1x1x2x3xf32>, %k: tensor<1x1x2x3xf32>, %v: tensor<1x1x5x3xf32>) {
  // expected-error @+1 {{a value}}
  %0:3 = tenon.attention_grad %g, %q, %k, %v : (tensor<1x1x2x3xf32>, tensor<1x1x2x3xf32>, tensor<1x1x2x3xf32>, tensor<1x1x5x3xf32>) -> (tensor<1x1x2x3xf32>, tensor<1x1x2x3xf32>, tensor<1x1x5x3xf32>)
  return
}

// -----

func.func @grad_result(%g: tensor<1x1x2x4xf32>, %q: tensor<1x1x2x3xf32>, %k: tensor<1x1x2x3xf32>, %v: tensor<1x1x2x3xf32>) {
  // expected-error @+1 {{a gradient}}
  %0:3 = tenon.attention_grad %g, %q, %k, %v : (tensor<1x1x2x4xf32>, tensor<1x1x2x3xf32>, tensor<1x1x2x3xf32>, tensor<1x1x2x3xf32>) -> (tensor<1x1x2x3xf32>, tensor<1x1x2x3xf32>, tensor<1x1x2x3xf32>)
  return
}
