// RUN: tensor-opt %s --tenon-cpu-to-llvm | FileCheck %s

// CHECK-LABEL: llvm.func internal @host.main(
// CHECK-NOT: llvm.noalias
// CHECK: llvm.call @_mlir_memref_to_llvm_alloc
// CHECK: llvm.call @fill(
// CHECK: llvm.call @tenonFailCheck
// CHECK: llvm.func @tenon_entry_main
func.func @main(%count: index, %ok: i1) -> memref<?xf32> {
  %0 = kernel.buffer [%count] : memref<?xf32>
  kernel.launch @fill(%0, %count) : memref<?xf32>, index
  tenon.check %ok, "value", "it is not ok"
  kernel.await_checks
  return %0 : memref<?xf32>
}

// CHECK-LABEL: llvm.func internal @fill(
// CHECK-SAME: llvm.noalias
// CHECK: llvm.call @tenonParallelFor
kernel.func @fill(%out: memref<?xf32>, %count: index) {
  %one = arith.constant 1.0 : f32
  scf.forall (%i) in (%count) {
    memref.store %one, %out[%i] : memref<?xf32>
  }
}
