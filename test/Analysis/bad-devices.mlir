// RUN: tensor-opt %s --split-input-file --tenon-to-llvm --verify-diagnostics

// expected-error @+1 {{unknown device type 'gpu'; expected one of cpu, cuda}}
func.func private @kind(tensor<f32> {tenon.device = #tenon.device<gpu>})

// -----

// expected-error @+1 {{device index 300 is above 127}}
func.func private @index(tensor<f32> {tenon.device = #tenon.device<cuda:300>})

// -----

// expected-error @+1 {{'tenon.device' must be a #tenon.device}}
func.func private @name(tensor<f32> {tenon.device = "cuda:first"})

// -----

func.func @nowhere(%x: tensor<f32>) {
  // expected-error @+1 {{needs either a device or a tensor to be like}}
  %0 = tenon.to_device %x : tensor<f32> -> tensor<f32>
  return
}

// -----

func.func @lacking(%x: tensor<f32>) -> tensor<f32> {
  // expected-error @+1 {{the target lacks the device cuda:0; it has cpu}}
  %0 = tenon.to_device %x to <cuda:0> : tensor<f32> -> tensor<f32>
  return %0 : tensor<f32>
}
