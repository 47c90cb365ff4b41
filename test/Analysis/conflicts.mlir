// RUN: tensor-opt %s --split-input-file --tenon-verify-devices --verify-diagnostics
// RUN: tensor-opt %s --split-input-file --tenon-to-linalg --verify-diagnostics
// RUN: tensor-opt %s --split-input-file --tenon-insert-transfers --tenon-verify-devices | FileCheck %s

!v = tensor<4xf32>

// CHECK-LABEL: func.func private @add
// CHECK: %[[MOVED:.*]] = tenon.to_device %arg0 to <cuda:0>
// CHECK-NEXT: tenon.add %[[MOVED]]
// expected-note @+1 {{operand 0 gets its device, cpu, here}}
func.func @traced_through_a_call(%x: !v {tenon.device = #tenon.device<cpu>}) {
  // expected-note @+1 {{operand 1 gets its device, cuda:0, here}}
  %moved = tenon.to_device %x to <cuda:0> : !v -> !v
  %negated = tenon.neg %moved : (!v) -> !v
  call @add(%x, %negated) : (!v, !v) -> ()
  return
}
func.func private @add(%a: !v, %b: !v) {
  // expected-error @+1 {{'tenon.add' op has operand 0 on cpu, but operand 1 on cuda:0}}
  %0 = tenon.add %a, %b : (!v, !v) -> !v
  // No second error follows from the first.
  %1 = tenon.mul %0, %a : (!v, !v) -> !v
  return
}

// -----

// CHECK-LABEL: @a_zero_dim_gpu_tensor_does_not_yield
// CHECK: tenon.to_device %arg1 to <cuda:0>
// expected-note @+2 {{operand 0 gets its device}}
// expected-note @+1 {{operand 1 gets its device}}
func.func @a_zero_dim_gpu_tensor_does_not_yield(%x: tensor<4xf32> {tenon.device = #tenon.device<cuda:0>}, %s: tensor<f32> {tenon.device = #tenon.device<cuda:1>}) {
  // expected-error @+1 {{has operand 1 on cuda:1, but operand 0 on cuda:0}}
  %0 = tenon.add %x, %s : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  return
}

// -----

// CHECK-LABEL: @a_target_does_not_yield
// CHECK: tenon.to_device %{{.*}} to <cpu>
// expected-note @+2 {{operand 0 gets its device}}
// expected-note @+1 {{operand 1 gets its device}}
func.func @a_target_does_not_yield(%t: tensor<f32> {tenon.device = #tenon.device<cpu>}, %s: tensor<f32> {tenon.device = #tenon.device<cuda:0>}) {
  %sum = tenon.add %t, %s : (tensor<f32>, tensor<f32>) -> tensor<f32>
  // expected-error @+1 {{has operand 1 on cuda:0, but operand 0 on cpu}}
  %0 = tenon.inplace %t, %sum : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return
}

// -----

!i = tensor<4xi64>

// CHECK-LABEL: @indices
// CHECK: tenon.to_device %arg1 to <cuda:0>
// CHECK: tenon.to_device %arg0 to <cpu>
// expected-note @+4 {{operand 0 gets its device, cuda:0}}
// expected-note @+3 {{operand 1 gets its device, cpu}}
// expected-note @+2 {{operand 0 gets its device, cpu}}
// expected-note @+1 {{operand 1 gets its device, cuda:0}}
func.func @indices(%gpu: !i {tenon.device = #tenon.device<cuda:0>}, %host: !i {tenon.device = #tenon.device<cpu>}) {
  // expected-error @+1 {{'tenon.gather' op has operand 1 on cpu}}
  %0 = tenon.gather %gpu, %host dim 0 : (!i, !i) -> !i
  // expected-error @+1 {{'tenon.index' op has operand 1 on cuda:0}}
  %1 = tenon.index %host[%gpu] dims [0] : (!i, !i) -> !i
  return
}

// -----

// CHECK-LABEL: @a_stated_argument
// CHECK: tenon.to_device %arg0 to <cuda:1>
// expected-note @+1 {{operand 0 gets its device, cpu, here}}
func.func @a_stated_argument(%x: tensor<f32> {tenon.device = #tenon.device<cpu>}) {
  // expected-error @+1 {{has operand 0 on cpu, but the callee's argument on cuda:1}}
  call @callee(%x) : (tensor<f32>) -> ()
  return
}
// expected-note @+1 {{the callee's argument gets its device, cuda:1, here}}
func.func private @callee(%x: tensor<f32> {tenon.device = #tenon.device<cuda:1>}) {
  return
}
