// Each form of syntax survives printing, the generic form and bytecode.
// RUN: tensor-opt %s | tensor-opt | FileCheck %s
// RUN: tensor-opt %s --mlir-print-op-generic | tensor-opt | FileCheck %s
// RUN: tensor-opt %s --emit-bytecode | tensor-opt | FileCheck %s

// CHECK-LABEL: @elementwise
func.func @elementwise(%x: tensor<?x4xf32>, %n: tensor<4xi32>, %f: f64, %c: tensor<i1>) {
  // CHECK: tenon.add %{{.*}}, %{{.*}} alpha %{{.*}} fastmath<nsz> :
  %0 = tenon.add %x, %n alpha %f fastmath<nsz> : (tensor<?x4xf32>, tensor<4xi32>, f64) -> tensor<?x4xf32>
  // CHECK: tenon.div %{{.*}}, %{{.*}} {default_dtype = f64} :
  %1 = tenon.div %n, %n {default_dtype = f64} : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xf64>
  // CHECK: tenon.clamp %{{.*}} max %{{.*}} :
  %2 = tenon.clamp %n max %f : (tensor<4xi32>, f64) -> tensor<4xf32>
  // CHECK: tenon.addcmul %{{.*}}, %{{.*}}, %{{.*}} value %{{.*}} :
  %3 = tenon.addcmul %x, %x, %n value %f : (tensor<?x4xf32>, tensor<?x4xf32>, tensor<4xi32>, f64) -> tensor<?x4xf32>
  // CHECK: tenon.cast %{{.*}} : f64 -> tensor<bf16>
  %4 = tenon.cast %f : f64 -> tensor<bf16>
  // CHECK: tenon.item %{{.*}} : tensor<i1> -> i1
  %5 = tenon.item %c : tensor<i1> -> i1
  return
}

// CHECK-LABEL: @factories
func.func @factories(%n: index, %f: f64) {
  // CHECK: tenon.constant on <cuda:1> dense<[1, 2]> : tensor<2xui8>
  %0 = tenon.constant on <cuda:1> dense<[1, 2]> : tensor<2xui8>
  // CHECK: tenon.full [%{{.*}}, 4], %{{.*}} : f64 -> tensor<?x4xf16>
  %1 = tenon.full [%n, 4], %f : f64 -> tensor<?x4xf16>
  // CHECK: tenon.iota [%{{.*}}] on <cpu> : tensor<?xi64>
  %2 = tenon.iota [%n] on <cpu> : tensor<?xi64>
  return
}

// CHECK-LABEL: @shapes
func.func @shapes(%x: tensor<3x8xf32>, %n: index, %f: f64) {
  // CHECK: tenon.reshape %{{.*}}[%{{.*}}, 2] :
  %0 = tenon.reshape %x [%n, 2] : tensor<3x8xf32> -> tensor<?x2xf32>
  // CHECK: tenon.slice %{{.*}} dim 1 [1, -1] step 2 :
  %1 = tenon.slice %x dim 1 [1, -1] step 2 : tensor<3x8xf32> -> tensor<3x3xf32>
  // CHECK: tenon.slice_scatter %{{.*}}, %{{.*}} dim 1 [0, %{{.*}}] :
  %2 = tenon.slice_scatter %x, %1 dim 1 [0, %n] : (tensor<3x8xf32>, tensor<3x3xf32>) -> tensor<3x8xf32>
  // CHECK: tenon.concat %{{.*}}, %{{.*}} dim 1 :
  %3 = tenon.concat %x, %1 dim 1 : (tensor<3x8xf32>, tensor<3x3xf32>) -> tensor<3x11xf32>
  // CHECK: tenon.pad %{{.*}}, %{{.*}} low [0, -1] high [%{{.*}}, 2] :
  %4 = tenon.pad %x, %f low [0, -1] high [%n, 2] : (tensor<3x8xf32>, f64) -> tensor<?x9xf32>
  // CHECK: tenon.as_strided %{{.*}}[2] strides [5] offset [%{{.*}}] :
  %5 = tenon.as_strided %x [2] strides [5] offset [%n] : tensor<3x8xf32> -> tensor<2xf32>
  return
}

// CHECK-LABEL: @reductions_and_indexing
func.func @reductions_and_indexing(%x: tensor<3x8xi8>, %i: tensor<3x2xi64>) {
  // CHECK: tenon.sum %{{.*}} [1] keepdim :
  %0 = tenon.sum %x [1] keepdim : tensor<3x8xi8> -> tensor<3x1xi64>
  // CHECK: tenon.scatter %{{.*}}, %{{.*}}, %{{.*}} dim 1 accumulate :
  %1 = tenon.scatter %x, %i, %x dim 1 accumulate : (tensor<3x8xi8>, tensor<3x2xi64>, tensor<3x8xi8>) -> tensor<3x8xi8>
  // CHECK: tenon.index %{{.*}}[%{{.*}}] dims [1] :
  %2 = tenon.index %x[%i] dims [1] : (tensor<3x8xi8>, tensor<3x2xi64>) -> tensor<3x3x2xi8>
  // CHECK: tenon.index_put %{{.*}}, %{{.*}}[%{{.*}}] dims [1] :
  %3 = tenon.index_put %x, %2[%i] dims [1] : (tensor<3x8xi8>, tensor<3x3x2xi8>, tensor<3x2xi64>) -> tensor<3x8xi8>
  return
}

// CHECK-LABEL: @layers
func.func @layers(%m: tensor<4x4xf16>, %x: tensor<?x4x8xf16>, %w: tensor<6x2x3xf16>, %f: f64) {
  // CHECK: tenon.addmm %{{.*}}, %{{.*}}, %{{.*}} alpha %{{.*}} :
  %0 = tenon.addmm %m, %m, %m alpha %f : (tensor<4x4xf16>, tensor<4x4xf16>, tensor<4x4xf16>, f64) -> tensor<4x4xf16>
  // CHECK: tenon.convolution %{{.*}}, %{{.*}} stride [2] padding [1] dilation [1] groups 2 :
  %1 = tenon.convolution %x, %w stride [2] padding [1] dilation [1] groups 2 : (tensor<?x4x8xf16>, tensor<6x2x3xf16>) -> tensor<?x6x4xf16>
  // CHECK: tenon.max_pool %{{.*}} window [3] stride [2] padding [0] dilation [1] ceil_mode :
  %2:2 = tenon.max_pool %x window [3] stride [2] padding [0] dilation [1] ceil_mode : tensor<?x4x8xf16> -> tensor<?x4x4xf16>, tensor<?x4x4xi64>
  // CHECK: tenon.layer_norm %{{.*}} bias %{{.*}} dim 0 {eps = 1.000000e-01 : f64} :
  %3 = tenon.layer_norm %m bias %m dim 0 {eps = 0.1} : (tensor<4x4xf16>, tensor<4x4xf16>) -> tensor<4x4xf16>
  // CHECK: tenon.attention %{{.*}}, %{{.*}}, %{{.*}} mask %{{.*}} causal :
  %4 = tenon.attention %x, %x, %x mask %m causal : (tensor<?x4x8xf16>, tensor<?x4x8xf16>, tensor<?x4x8xf16>, tensor<4x4xf16>) -> tensor<?x4x8xf16>
  return
}
