// RUN: tensor-opt %s --tenon-to-linalg --tenon-form-kernels --tenon-cpu-schedule | FileCheck %s

// Each row is updated by one thread.
// CHECK-LABEL: kernel.func @kernel_2
// CHECK-NOT: kernel.func
// CHECK: scf.forall
// CHECK-NOT: kernel.func
// CHECK: } {tenon.unordered}
!m = tensor<64x4096xf32>
!index = tensor<64x4096xi64>
func.func @along_rows(%x: !m, %index: !index) -> !m {
  %0 = tenon.scatter %x, %index, %x dim 1 : (!m, !index, !m) -> !m
  return %0 : !m
}

// Any two rows of updates may meet, so they stay on one thread.
// CHECK: } {tenon.unordered}
// CHECK-NEXT: } {tenon.unordered}
// CHECK-NEXT: {{^  [}]$}}
func.func @along_columns(%x: !m, %index: !index) -> !m {
  %0 = tenon.scatter %x, %index, %x dim 0 : (!m, !index, !m) -> !m
  return %0 : !m
}
