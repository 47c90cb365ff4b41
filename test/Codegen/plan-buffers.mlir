// RUN: tensor-opt %s --tenon-to-linalg --tenon-form-kernels --tenon-plan-buffers --canonicalize | FileCheck %s
// RUN: tensor-opt %s --tenon-to-linalg --tenon-form-kernels --tenon-plan-buffers=separate | FileCheck %s --check-prefix=SEPARATE
// SEPARATE-LABEL: @static
// SEPARATE-COUNT-3: memref.dealloc
// SEPARATE: return

// Three temporaries of 16 KiB take turns in two places.
// CHECK-LABEL: @static
// CHECK: %[[ARENA:.*]] = kernel.buffer [32768] : memref<?xi8>
// CHECK-COUNT-3: memref.view %[[ARENA]]
// CHECK: memref.dealloc %[[ARENA]]
!t = tensor<64x64xf32>
func.func @static(%x: !t, %w: !t) -> !t {
  %0 = tenon.matmul %x, %w : (!t, !t) -> !t
  %1 = tenon.matmul %0, %w : (!t, !t) -> !t
  %2 = tenon.matmul %1, %w : (!t, !t) -> !t
  %3 = tenon.matmul %2, %w : (!t, !t) -> !t
  return %3 : !t
}

// CHECK-LABEL: @dynamic
// CHECK: %[[FIRST:.*]] = kernel.buffer [
// CHECK: kernel.launch
// CHECK: kernel.launch
// CHECK-NEXT: memref.dealloc %[[FIRST]]
// CHECK-NOT: memref.dealloc
// CHECK: return
!d = tensor<?x64xf32>
func.func @dynamic(%x: !d, %w: !t) -> !d {
  %0 = tenon.matmul %x, %w : (!d, !t) -> !d
  %1 = tenon.matmul %0, %w : (!d, !t) -> !d
  return %1 : !d
}

// CHECK-LABEL: @frozen
// CHECK-SAME: %[[STATE:[^ ]*]]: memref<16384xi8>, %[[FILL:[^ ]*]]: i1)
// CHECK-SAME: tenon.frozen_bytes = 16384
// CHECK: memref.view %[[STATE]]
// CHECK: scf.if %[[FILL]]
// CHECK-NEXT: kernel.launch
// CHECK-NEXT: }
// CHECK: kernel.launch
func.func @frozen(%x: !t, %w: !t {tenon.frozen}) -> !t {
  %0 = tenon.tanh %w : (!t) -> !t
  %1 = tenon.matmul %x, %0 : (!t, !t) -> !t
  return %1 : !t
}
