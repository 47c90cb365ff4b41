// RUN: tensor-opt %s --split-input-file --verify-diagnostics --tenon-to-nvvm=libdevice=/nowhere
// RUN: echo | not tensor-opt --tenon-to-nvvm=chip=sm_35 2>&1 | FileCheck %s
// CHECK: unknown chip 'sm_35'; Tenon has sm_80

// expected-error @below {{the kernels' math needs libdevice, which is not at /nowhere}}
module {
  func.func @math(%x: tensor<4xf32>) -> tensor<4xf32> {
    %0 = tenon.exp %x : (tensor<4xf32>) -> tensor<4xf32>
    return %0 : tensor<4xf32>
  }
}

// -----

func.func @run_time_index(%x: tensor<4xf32>, %index: i64) -> tensor<4xf32> {
  // expected-error @below {{the target lacks the device whose index is known only at run time}}
  %0 = tenon.to_device %x to <cuda> index %index : tensor<4xf32> -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
