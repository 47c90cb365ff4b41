// Each of the passes alone.
// DEFINE: %{linalg} = tensor-opt %s --tenon-to-linalg
// DEFINE: %{check} = FileCheck %s --check-prefix

!v = tensor<4xf32>
!ids = tensor<2xi64>

// RUN: tensor-opt %s --tenon-convert-to-linalg=keep_structured --tenon-iree-convert-structured | %{check}=STRUCTURED
// RUN: tensor-opt %s --tenon-convert-to-linalg=keep_structured --tenon-iree-raise-loops | %{check}=STRUCTURED
// STRUCTURED-LABEL: @scan
// STRUCTURED: "iree_linalg_ext.scan"
// STRUCTURED-NOT: structured.scan
func.func @scan(%x: !v) -> !v {
  %0 = tenon.cumsum %x dim 0 : !v
  return %0 : !v
}

// RUN: %{linalg} --tenon-iree-hoist-checks | %{check}=CHECKS
// CHECKS-LABEL: @gather
// CHECKS: iterator_types = ["reduction"]
// CHECKS: {{^}}    cf.assert
// CHECKS-NOT: cf.assert
// CHECKS: return
func.func @gather(%x: !v, %ids: !ids) -> tensor<2xf32> {
  %0 = tenon.index_select %x, %ids dim 0 : (!v, !ids) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// RUN: %{linalg} --tenon-iree-place | %{check}=PLACE
// PLACE: iree.tenon.devices = ["cpu", "cuda_1"]
// PLACE-LABEL: @transfer
// PLACE: "flow.tensor.transfer"{{.*}}@cuda_1
// PLACE-NOT: flow.tensor.transfer
func.func @transfer(%x: !v {tenon.device = #tenon.device<cpu>}) -> !v {
  %0 = tenon.to_device %x to <cuda:1> : !v
  return %0 : !v
}

// RUN: tensor-opt %s --tenon-to-linalg --tenon-iree-numbers | %{check}=NUMBERS
// NUMBERS-LABEL: @number
// NUMBERS: arith.bitcast %arg0 : f64 to i64
// NUMBERS-NOT: arith.truncf
// NUMBERS: return
func.func @number(%x: f64) -> tensor<f32> {
  %0 = tenon.cast %x : f64 -> tensor<f32>
  return %0 : tensor<f32>
}

// RUN: %{linalg} --tenon-iree-numerics | %{check}=NUMERICS
// NUMERICS-LABEL: @long_sum
// NUMERICS: arith.addf {{.*}} : f64
// NUMERICS-LABEL: @short_sum
// NUMERICS-NOT: f64
// NUMERICS: return
func.func @long_sum(%x: tensor<1000000xf32>) -> tensor<f32> {
  %0 = tenon.sum %x [0] : tensor<1000000xf32> -> tensor<f32>
  return %0 : tensor<f32>
}
func.func @short_sum(%x: !v) -> tensor<f32> {
  %0 = tenon.sum %x [0] : !v -> tensor<f32>
  return %0 : tensor<f32>
}

// RUN: %{linalg} --tenon-iree-kernels | %{check}=KERNELS
// KERNELS-LABEL: @two_results
// KERNELS-NOT: :2 = linalg.generic
// KERNELS: return
func.func @two_results(%x: tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>> {
  %0 = tenon.neg %x : tensor<4xcomplex<f32>>
  return %0 : tensor<4xcomplex<f32>>
}

// RUN: %{linalg} --tenon-iree-reshapes | %{check}=RESHAPES
// RESHAPES-LABEL: @reshape
// RESHAPES: "flow.tensor.reshape"
// RESHAPES-NOT: {{ tensor.reshape}}
func.func @reshape(%x: tensor<?x6xf32>, %n: index) -> tensor<?x?xf32> {
  %0 = tenon.reshape %x [%n, %n] : tensor<?x6xf32> -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}

// RUN: %{linalg} --tenon-iree-aliasing | %{check}=ALIASING
// ALIASING-LABEL: @identity
// ALIASING: "util.optimization_barrier"
func.func @identity(%x: !v) -> !v {
  return %x : !v
}

// RUN: %{linalg} --tenon-iree-boundary | %{check}=BOUNDARY
// BOUNDARY-LABEL: @mutation(
// BOUNDARY-SAME: tensor<4xf32>, %{{.*}}: tensor<i64>) -> tensor<4xf32>
// BOUNDARY-NOT: tenon.
func.func @mutation(%x: !v, %n: i64) -> (!v {tenon.mutates = 0}) {
  return %x : !v
}
