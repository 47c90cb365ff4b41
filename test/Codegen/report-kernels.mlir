// RUN: tensor-opt %s --tenon-to-linalg --tenon-form-kernels --tenon-report-kernels --verify-diagnostics -o /dev/null

func.func @main(%x: tensor<4x8xf32>) -> tensor<4xf32> {
  // expected-remark @below {{launches kernel_0}}
  // expected-note @below {{tenon.exp gives tensor<4x8xf32>}}
  %0 = tenon.exp %x : tensor<4x8xf32>
  // expected-note @below {{tenon.sum gives tensor<4xf32>}}
  %1 = tenon.sum %0 [1] : tensor<4x8xf32> -> tensor<4xf32>
  return %1 : tensor<4xf32>
}
