// RUN: tensor-opt %s --split-input-file --tenon-to-linalg --tenon-form-kernels=gpu --tenon-cuda-schedule=chip=sm_80 --canonicalize | FileCheck %s

// Each thread has 16 bytes of each tensor, and its indices have 32 bits.
// CHECK-LABEL: @fused
// CHECK: %[[BLOCKS:.*]] = arith.constant 2 : index
// CHECK: gpu.launch_func @kernels::@kernel_0 blocks in (%[[BLOCKS]],
// CHECK: gpu.func @kernel_0({{.*}}llvm.noalias{{.*}}tenon.narrow_indices
// CHECK: llvm.load {{.*}}alignment = 16{{.*}} -> vector<8xf16>
// CHECK: llvm.store {{.*}}alignment = 16{{.*}} : vector<8xf16>
!v = tensor<4096xf16>
func.func @fused(%x: !v) -> !v {
  %0 = tenon.mul %x, %x : (!v, !v) -> !v
  %1 = tenon.neg %0 : (!v) -> !v
  return %1 : !v
}

// -----

// CHECK-LABEL: @huge
// CHECK: gpu.func
// CHECK-NOT: tenon.narrow_indices
!v = tensor<4294967296xi8>
func.func @huge(%x: !v) -> !v {
  %0 = tenon.neg %x : (!v) -> !v
  return %0 : !v
}

// -----

// One kernel, whose exponentials wait in shared memory.
// CHECK-LABEL: @softmax
// CHECK-NOT: kernel.buffer{{.*}}gpu.launch_func
// CHECK: gpu.func @kernel_0(%{{[^%]*}}%{{[^%]*}} kernel
// CHECK: gpu.shuffle xor
// CHECK: gpu.barrier
// CHECK: math.exp
// CHECK: llvm.store {{.*}} !llvm.ptr<3>
// CHECK-NOT: gpu.func
!m = tensor<1024x2048xf32>
func.func @softmax(%x: !m) -> !m {
  %0 = tenon.softmax %x dim 1 : !m -> !m
  return %0 : !m
}

// -----

// Few results are reduced in parts first, by many blocks.
// CHECK-LABEL: @few_results
// CHECK-DAG: arith.constant 2048 : index
// CHECK-COUNT-4: gpu.func
!m = tensor<4096x4096xf32>
func.func @few_results(%x: !m) -> (tensor<f32>, tensor<4096xf32>) {
  %0 = tenon.sum %x [0, 1] : !m -> tensor<f32>
  %1 = tenon.sum %x [0] : !m -> tensor<4096xf32>
  return %0, %1 : tensor<f32>, tensor<4096xf32>
}

// -----

// The bias and the activation are part of the matmul's kernel.
// CHECK-LABEL: @epilogue
// CHECK: gpu.func
// CHECK: nvvm.cp.async.shared.global
// CHECK: nvvm.ldmatrix
// CHECK: nvvm.mma.sync
// CHECK: math.tanh
// CHECK-NOT: gpu.func
!m = tensor<256x256xbf16>
func.func @epilogue(%bias: tensor<256xbf16>, %x: !m) -> !m {
  %0 = tenon.addmm %bias, %x, %x : (tensor<256xbf16>, !m, !m) -> !m
  %1 = tenon.tanh %0 : (!m) -> !m
  return %1 : !m
}
