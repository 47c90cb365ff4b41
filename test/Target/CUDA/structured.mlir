// RUN: tensor-opt %s --split-input-file --tenon-convert-to-linalg=keep_structured \
// RUN:   --tenon-expand-structured=keep=argsort,narrow_attention --tenon-form-kernels=gpu \
// RUN:   --tenon-cuda-schedule=chip=sm_90a --canonicalize | FileCheck %s

// Short rows are sorted in one launch, 16 to a block.
// CHECK-LABEL: @short_rows
// CHECK: %[[BLOCKS:.*]] = arith.constant 4 : index
// CHECK: gpu.launch_func {{.*}} blocks in (%[[BLOCKS]],
// CHECK-NOT: gpu.launch_func
!order = tensor<64x50xi64>
func.func @short_rows(%x: !order) -> !order {
  %0 = tenon.argsort %x dim 1 : !order
  return %0 : !order
}

// -----

// Eight runs take three rounds of merges.
// CHECK-LABEL: @long_row
// CHECK: gpu.launch_func
// CHECK: scf.for %{{.*}} = %c0 to %c3
// CHECK: gpu.launch_func
!order = tensor<8000xi64>
func.func @long_row(%x: !order) -> !order {
  %0 = tenon.argsort %x dim 0 : !order
  return %0 : !order
}

// -----

// The only scratch memory has four words for each query.
// CHECK-LABEL: @attention_grad
// CHECK-NOT: 1048576
// CHECK: kernel.buffer{{.*}}4096
// CHECK-COUNT-2: gpu.launch_func
// CHECK-NOT: gpu.launch_func
// CHECK: nvvm.mma.sync
// CHECK-NOT: atomic
!heads = tensor<1x1x1024x32xbf16>
func.func @attention_grad(%g: !heads, %x: !heads) -> (!heads, !heads, !heads) {
  %0:3 = tenon.attention_grad %g, %x, %x, %x causal : (!heads, !heads, !heads, !heads) -> (!heads, !heads, !heads)
  return %0#0, %0#1, %0#2 : !heads, !heads, !heads
}

// -----

// CHECK-LABEL: @warpgroups
// CHECK-COUNT-2: call @tenonCudaEncodeTensorMap
// CHECK: gpu.func {{.*}}llvm.byval = !llvm.array<128 x i8>
// CHECK: nvvm.wgmma.mma_async
// CHECK: nvvm.cp.async.bulk.tensor
!m = tensor<2048x2048xbf16>
func.func @warpgroups(%x: !m, %y: !m) -> !m {
  %0 = tenon.matmul %x, %y : (!m, !m) -> !m
  return %0 : !m
}

// -----

// TMA cannot read rows that are not a multiple of 16 bytes apart.
// CHECK-LABEL: @unaligned_rows
// CHECK-NOT: wgmma
// CHECK: nvvm.mma.sync
!m = tensor<2044x2044xbf16>
func.func @unaligned_rows(%x: !m, %y: !m) -> !m {
  %0 = tenon.matmul %x, %y : (!m, !m) -> !m
  return %0 : !m
}
