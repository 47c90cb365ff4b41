// RUN: tensor-opt %s --tenon-to-linalg --tenon-fuse --tenon-join-kernels --tenon-localize-buffers --tenon-update-in-place \
// RUN:   --remarks-filter-missed=in-place --verify-diagnostics | FileCheck %s --implicit-check-not=kernel.region

!m = tensor<8x8xf32>
!row = tensor<1x8xf32>
!id = tensor<1xi64>

// CHECK-LABEL: @elementwise
// CHECK-NOT: kernel.buffer
// CHECK: kernel.await_checks
// CHECK: kernel.region
// CHECK: arith.negf
func.func @elementwise(%x: !m) -> (!m {tenon.mutates = 0}) {
  %0 = tenon.neg %x : !m
  return %0 : !m
}

// Both indices are checked before either cache is written, and no cache is copied.
// CHECK-LABEL: @two_caches
// CHECK: kernel.region
// CHECK: tenon.check
// CHECK: kernel.region
// CHECK: tenon.check
// CHECK: kernel.await_checks
// CHECK: kernel.region
// CHECK-NEXT: {{(arith.constant|kernel.serial)}}
// CHECK: kernel.region
// CHECK-NEXT: {{(arith.constant|kernel.serial)}}
func.func @two_caches(%k: !m, %v: !m, %i: !id, %j: !id, %row: !row) -> (!m {tenon.mutates = 0}, !m {tenon.mutates = 1}) {
  %0 = tenon.index_put %k, %row[%i] dims [0] : (!m, !row, !id) -> !m
  %1 = tenon.index_put %v, %row[%j] dims [0] : (!m, !row, !id) -> !m
  return %0, %1 : !m, !m
}

// CHECK-LABEL: @transposed
// CHECK: kernel.region
// CHECK: kernel.await_checks
// CHECK: kernel.region
func.func @transposed(%x: !m) -> (!m {tenon.mutates = 0}) {
  // expected-remark @below {{its old value is read again once the update has begun}}
  %0 = tenon.permute %x [1, 0] : !m
  return %0 : !m
}

// CHECK-LABEL: @may_divide_by_zero
// CHECK: kernel.region
// CHECK: kernel.await_checks
// CHECK: kernel.region
!i = tensor<8xi64>
func.func @may_divide_by_zero(%x: !i, %y: !i) -> (!i {tenon.mutates = 0}) {
  // expected-remark @below {{a run-time check could fail once it has been written}}
  %0 = tenon.floor_div %x, %y : (!i, !i) -> !i
  return %0 : !i
}

// CHECK-LABEL: @with_gaps
// CHECK: kernel.region
// CHECK: kernel.await_checks
// CHECK: kernel.region
func.func @with_gaps(%x: !m {tenon.strides = strided<[16, 1]>}) -> (!m {tenon.mutates = 0}) {
  // expected-remark @below {{its new value is computed in another layout than it has}}
  %0 = tenon.neg %x : !m
  return %0 : !m
}

// The select may be the argument under another name.
// CHECK-LABEL: @aliased
// CHECK: kernel.region
// CHECK: kernel.await_checks
// CHECK: kernel.region
func.func @aliased(%x: !m, %y: !m, %c: i1) -> (!m {tenon.mutates = 0}) {
  %0 = arith.select %c, %x, %y : !m
  // expected-remark @below {{is also used by control flow, a call or the host}}
  %1 = tenon.permute %0 [1, 0] : !m
  return %1 : !m
}
