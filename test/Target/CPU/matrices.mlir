// RUN: tensor-opt %s --tenon-convert-to-linalg=keep_structured --canonicalize --tenon-form-kernels \
// RUN:   | tensor-opt --tenon-cpu-schedule=cpu=x86-64-v3 | FileCheck %s
// RUN: not tensor-opt %s --tenon-to-nvvm=chip=sm_80 2>&1 | FileCheck %s --check-prefix=REFUSED
// RUN: not tensor-opt %s --tenon-to-iree 2>&1 | FileCheck %s --check-prefix=REFUSED

// REFUSED: 'tenon.triangular_solve' op has no lowering for a target other than the CPU

// Small matrices have a lane each, so no element is broadcast.
// CHECK-LABEL: kernel.func @kernel_0
// CHECK-NOT: vector.broadcast
// CHECK: arith.divf {{.*}} : vector<8xf32>
// CHECK-NOT: kernel.call
func.func @small(%a: tensor<64x8x8xf32>, %b: tensor<64x8x8xf32>) -> tensor<64x8x8xf32> {
  %0 = tenon.triangular_solve %a, %b : (tensor<64x8x8xf32>, tensor<64x8x8xf32>) -> tensor<64x8x8xf32>
  return %0 : tensor<64x8x8xf32>
}

// The threads share the update after each strip of a large one.
// CHECK-LABEL: kernel.func @kernel_1
// CHECK: scf.for
// CHECK: scf.forall
// CHECK: kernel.call @microkernel_f32x16
func.func @large(%a: tensor<256x256xf32>) -> tensor<256x256xf32> {
  %0:3 = tenon.lu %a : (tensor<256x256xf32>) -> (tensor<256x256xf32>, tensor<256xi32>, tensor<i32>)
  return %0#0 : tensor<256x256xf32>
}
