// Stock tools take the result, and each processor gets its own instructions.
// DEFINE: %{cpu} = x86-64-v3
// DEFINE: %{assemble} = tensor-opt %s --tenon-to-llvm=cpu=%{cpu} | mlir-translate --mlir-to-llvmir \
// DEFINE:   | llc -mcpu=%{cpu} | FileCheck %s --implicit-check-not=expf --implicit-check-not=tanhf
// RUN: %{assemble} -DVECTOR=ymm
// REDEFINE: %{cpu} = x86-64-v4
// RUN: %{assemble} -DVECTOR=zmm

// CHECK-DAG: tenon_entry_main:
// CHECK-DAG: tenonParallelFor
// CHECK-DAG: vfmadd231ps {{.*}}%[[VECTOR]]
!t = tensor<?x256xbf16>
func.func @main(%x: !t, %w: tensor<256x256xbf16>) -> !t {
  %0 = tenon.matmul %x, %w : (!t, tensor<256x256xbf16>) -> !t
  %1 = tenon.tanh %0 : (!t) -> !t
  %2 = tenon.softmax %1 dim 1 : !t -> !t
  return %2 : !t
}
