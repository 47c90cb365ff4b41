// RUN: tensor-opt %s | tensor-opt --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: @all
func.func @all(%x: tensor<?x8xf32>, %ids: tensor<?xi64>, %keys: tensor<4xi32>, %n: index, %scale: f32) {
  // CHECK: structured.scan %arg0 sizes [%arg3, 8] dim 1 identity(0.000000e+00 : f64) {
  %0 = structured.scan %x sizes [%n, 8] dim 1 identity(0.0 : f64) {
  ^bb0(%sum: f64, %element: f64):
    %next = arith.addf %sum, %element : f64
    structured.yield %next : f64
  } : tensor<?x8xf32>
  // CHECK: structured.scatter %arg0 into %0[%arg1] sizes [%arg3, 8] index_map affine_map<(d0, d1) -> (d0)> dest_map affine_map<(d0, d1)[s0] -> (s0, d1)> ordered {
  %1 = structured.scatter %x into %0[%ids] sizes [%n, 8]
      index_map affine_map<(i, j) -> (i)> dest_map affine_map<(i, j)[id] -> (id, j)> ordered {
  ^bb0(%old: f32, %update: f32):
    structured.yield %update : f32
  } : tensor<?x8xf32> into tensor<?x8xf32>[tensor<?xi64>]
  // CHECK: structured.argsort %arg2 sizes [4] dim 0 : tensor<4xi32> -> tensor<4xi64>
  %2 = structured.argsort %keys sizes [4] dim 0 : tensor<4xi32> -> tensor<4xi64>
  // CHECK: structured.attention %arg0, %arg0, %arg0 scale %arg4 sizes [%arg3, %arg3, 8, 8] causal :
  %3 = structured.attention %x, %x, %x scale %scale sizes [%n, %n, 8, 8] causal
      : tensor<?x8xf32>, tensor<?x8xf32>, tensor<?x8xf32> scale f32 -> tensor<?x8xf32>
  return
}
