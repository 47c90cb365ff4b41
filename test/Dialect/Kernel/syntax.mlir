// RUN: tensor-opt %s | tensor-opt | FileCheck %s
// RUN: tensor-opt %s --mlir-print-op-generic | tensor-opt | FileCheck %s
// RUN: tensor-opt %s --emit-bytecode | tensor-opt | FileCheck %s

!buffer = memref<?xf32>
memref.global "private" constant @table : memref<2xf32> = dense<[1.0, 2.0]>

// CHECK-LABEL: @host
func.func @host(%x: !buffer, %n: index) {
  // CHECK: kernel.buffer [64] frozen on "cuda" : memref<?xf32>
  %0 = kernel.buffer [64] frozen on "cuda" : !buffer
  // CHECK: kernel.buffer [%arg1] : memref<?xf32>
  %1 = kernel.buffer [%n] : !buffer
  %table = memref.get_global @table : memref<2xf32>
  // CHECK: kernel.upload_constant %{{.*}} to "cuda" : memref<2xf32>
  %2 = kernel.upload_constant %table to "cuda" : memref<2xf32>
  // CHECK: kernel.region on "cuda" {
  kernel.region on "cuda" {
    // CHECK: kernel.transfer %arg1 of %0[%arg1] to %1 to_host : memref<?xf32>
    kernel.transfer %n of %0[%n] to %1 to_host : !buffer
  }
  // CHECK: kernel.launch @rows(%arg0, %1, %arg1) : memref<?xf32>, memref<?xf32>, index
  kernel.launch @rows(%x, %1, %n) : !buffer, !buffer, index
  // CHECK: kernel.await_checks
  kernel.await_checks
  // CHECK: kernel.region {
  // CHECK-NEXT: kernel.serial {
  kernel.region {
    kernel.serial {
      scf.for %i = %n to %n step %n {
        %old = memref.load %1[%i] : !buffer
        memref.store %old, %x[%i] : !buffer
      }
    }
  }
  return
}

// CHECK-LABEL: kernel.func @rows(%arg0: memref<?xf32> {tenon.frozen}, %arg1: memref<?xf32>, %arg2: index) shared 1 frozen on "cuda" {
kernel.func @rows(%x: !buffer {tenon.frozen}, %y: !buffer, %n: index) shared 1 frozen on "cuda" {
  // CHECK: kernel.view %arg0[8] strides [%arg2, 1] : memref<?xf32>
  %in = kernel.view %x[8] strides [%n, 1] : !buffer
  // CHECK: kernel.index[%arg2] strides [-1, 1]
  %index = kernel.index[%n] strides [-1, 1]
  %out = kernel.view %y[0] strides [1, 0] : !buffer
  // CHECK: kernel.stage parallel [4] reduction [%arg2] ins(%0) indices(%1) causal(%1) outs(%2) {
  // CHECK: } identity [0.000000e+00 : f32] combiner {
  kernel.stage parallel [4] reduction [%n] ins(%in) indices(%index) causal(%index) outs(%out) {
  ^bb0(%element: f32, %position: index):
    kernel.yield %element : f32
  } identity [0.0 : f32] combiner {
  ^bb0(%p: f32, %q: f32):
    %sum = arith.addf %p, %q : f32
    kernel.yield %sum : f32
  }
}

// CHECK-LABEL: kernel.func @scheduled() {
kernel.func @scheduled() {
  // CHECK: kernel.call @scheduled()
  kernel.call @scheduled()
}
