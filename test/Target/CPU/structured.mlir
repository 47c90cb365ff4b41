// RUN: tensor-opt %s --tenon-explicit-promotion --tenon-convert-to-linalg=keep_structured --tenon-form-kernels -o %t
// RUN: FileCheck %s --check-prefix=KERNEL < %t
// RUN: tensor-opt %t --tenon-cpu-schedule=cpu=x86-64-v3 | FileCheck %s

!m = tensor<64x1024xf32>
!heads = tensor<1x2x4096x32xf32>
!order = tensor<64x1024xi64>

// What a scan reads is fused with it, and four rows share a vector.
// KERNEL-LABEL: kernel.func @kernel_0
// KERNEL: kernel.stage scan parallel [64] reduction [1024]
// KERNEL: arith.negf
// KERNEL: identity [0.000000e+00] combiner
// CHECK-LABEL: kernel.func @kernel_0
// CHECK: scf.forall
// CHECK: iter_args({{.*}}) -> (vector<4xf64>)
func.func @rows(%x: !m) -> !m {
  %0 = tenon.neg %x : !m
  %1 = tenon.cumsum %0 dim 1 : !m
  return %1 : !m
}

// The accumulators of adjacent columns wait in scratch memory.
// KERNEL-LABEL: kernel.func @kernel_1
// KERNEL: kernel.stage scan parallel [1024] reduction [64]
// CHECK-LABEL: kernel.func @kernel_1
// CHECK: memref.alloca({{.*}}) : memref<?xf64>
// CHECK: arith.addf {{.*}} : vector<8xf64>
func.func @columns(%x: !m) -> !m {
  %0 = tenon.cumsum %x dim 0 : !m
  return %0 : !m
}

// Only the places that the slice takes are sorted.
// KERNEL: kernel.sort %c64 by %c1024 of %{{.*}} places %c0{{.*}} to %c5 into
// CHECK: call @tenonArgsort64
func.func @first_five(%x: !order) -> tensor<64x5xi64> {
  %0 = tenon.argsort %x dim 1 : !order
  %1 = tensor.extract_slice %0[0, 0] [64, 5] [1, 1] : !order to tensor<64x5xi64>
  return %1 : tensor<64x5xi64>
}

// KERNEL: kernel.sort %c64 by %c1024 of %{{.*}} places %c0{{.*}} to %c1024{{.*}} into
func.func @also_used_whole(%x: !order) -> (!order, tensor<64x5xi64>) {
  %0 = tenon.argsort %x dim 1 : !order
  %1 = tensor.extract_slice %0[0, 0] [64, 5] [1, 1] : !order to tensor<64x5xi64>
  return %0, %1 : !order, tensor<64x5xi64>
}

// No buffer has 4096 by 4096 scores: a block of queries has its own in scratch memory.
// KERNEL: kernel.attention_grad sizes [{{.*}}] ins({{.*}}) causal outs
// CHECK-NOT: 16777216
// CHECK: memref.alloca(%c262144{{.*}}) : memref<?xf32>
// CHECK-NOT: 16777216
func.func @attention_grad(%g: !heads, %x: !heads) -> (!heads, !heads, !heads) {
  %0:3 = tenon.attention_grad %g, %x, %x, %x causal : (!heads, !heads, !heads, !heads) -> (!heads, !heads, !heads)
  return %0#0, %0#1, %0#2 : !heads, !heads, !heads
}

// Sixteen queries share a vector, and have the scores of 256 keys at a time.
// KERNEL: kernel.attention sizes [{{.*}}] ins({{.*}}) causal outs
// CHECK: memref.alloca(%c4096{{.*}}) : memref<?xf32>
// CHECK: math.exp {{.*}} : vector<16xf32>
func.func @attention(%x: !heads) -> !heads {
  %0 = tenon.attention %x, %x, %x causal : (!heads, !heads, !heads) -> !heads
  return %0 : !heads
}
