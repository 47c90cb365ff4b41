func.func @elementwise(%x: tensor<?x4xf32>, %n: tensor<4xi32>, %f: f64, %c: tensor<i1>) {
  %0 = tenon.add %x, %n alpha %f fastmath<nsz> : (tensor<?x4xf32>, tensor<4xi32>, f64) -> tensor<?x4xf32>
  %1 = tenon.div %n, %n {default_dtype = f64} : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xf64>
  %2 = tenon.clamp %n max %f : (tensor<4xi32>, f64) -> tensor<4xf32>
  %3 = tenon.addcmul %x, %x, %n value %f : (tensor<?x4xf32>, tensor<?x4xf32>, tensor<4xi32>, f64) -> tensor<?x4xf32>
  %4 = tenon.cast %f : f64 -> tensor<bf16>
  %5 = tenon.item %c : tensor<i1> -> i1
  return
}

func.func @factories(%n: index, %f: f64) {
  %0 = tenon.constant on <cuda:1> dense<[1, 2]> : tensor<2xui8>
  %1 = tenon.full [%n, 4], %f : f64 -> tensor<?x4xf16>
  %2 = tenon.iota [%n] on <cpu> : tensor<?xi64>
  return
}

func.func @shapes(%x: tensor<3x8xf32>, %n: index, %f: f64) {
  %0 = tenon.reshape %x [%n, 2] : tensor<3x8xf32> -> tensor<?x2xf32>
  %1 = tenon.slice %x dim 1 [1, -1] step 2 : tensor<3x8xf32> -> tensor<3x3xf32>
  %2 = tenon.slice_scatter %x, %1 dim 1 [0, %n] : (tensor<3x8xf32>, tensor<3x3xf32>) -> tensor<3x8xf32>
  %3 = tenon.concat %x, %1 dim 1 : (tensor<3x8xf32>, tensor<3x3xf32>) -> tensor<3x11xf32>
  %4 = tenon.pad %x, %f low [0, -1] high [%n, 2] : (tensor<3x8xf32>, f64) -> tensor<?x9xf32>
  %5 = tenon.as_strided %x [2] strides [5] offset [%n] : tensor<3x8xf32> -> tensor<2xf32>
  return
}

func.func @reductions_and_indexing(%x: tensor<3x8xi8>, %i: tensor<3x2xi64>) {
  %0 = tenon.sum %x [1] keepdim : tensor<3x8xi8> -> tensor<3x1xi64>
  %1 = tenon.scatter %x, %i, %x dim 1 accumulate : (tensor<3x8xi8>, tensor<3x2xi64>, tensor<3x8xi8>) -> tensor<3x8xi8>
  %2 = tenon.index %x[%i] dims [1] : (tensor<3x8xi8>, tensor<3x2xi64>) -> tensor<3x3x2xi8>
  %3 = tenon.index_put %x, %2[%i] dims [1] : (tensor<3x8xi8>, tensor<3x3x2xi8>, tensor<3x2xi64>) -> tensor<3x8xi8>
  return
}

func.func @layers(%m: tensor<4x4xf16>, %x: tensor<?x4x8xf16>, %w: tensor<6x2x3xf16>, %f: f64) {
  %0 = tenon.addmm %m, %m, %m alpha %f : (tensor<4x4xf16>, tensor<4x4xf16>, tensor<4x4xf16>, f64) -> tensor<4x4xf16>
  %1 = tenon.convolution %x, %w stride [2] padding [1] dilation [1] groups 2 : (tensor<?x4x8xf16>, tensor<6x2x3xf16>) -> tensor<?x6x4xf16>
  %2:2 = tenon.max_pool %x window [3] stride [2] padding [0] dilation [1] ceil_mode : tensor<?x4x8xf16> -> tensor<?x4x4xf16>, tensor<?x4x4xi64>
  %3 = tenon.layer_norm %m bias %m dim 0 {eps = 0.1} : (tensor<4x4xf16>, tensor<4x4xf16>) -> tensor<4x4xf16>
  %4 = tenon.attention %x, %x, %x mask %m causal : (tensor<?x4x8xf16>, tensor<?x4x8xf16>, tensor<?x4x8xf16>, tensor<4x4xf16>) -> tensor<?x4x8xf16>
  return
}
