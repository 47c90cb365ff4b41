// RUN: tensor-opt %s --tenon-convert-to-linalg=keep_structured -o %t
// RUN: FileCheck %s --check-prefix=KEPT < %t
// RUN: tensor-opt %t --tenon-expand-structured | FileCheck %s --implicit-check-not='= structured.'
// RUN: tensor-opt %t --tenon-expand-structured=keep=scan,argsort | FileCheck %s --check-prefix=SOME --implicit-check-not=structured.scatter --implicit-check-not=structured.attention
// RUN: not tensor-opt %t --tenon-expand-structured=keep=wavelet 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// SOME: structured.scan
// SOME: structured.argsort
// UNKNOWN: there is no op 'structured.wavelet' to keep

!m = tensor<4x8xf32>

// KEPT: structured.scan %arg0 sizes [4, 8] dim 1 identity(0.000000e+00 : f64)
// CHECK-LABEL: @scan
// CHECK: arith.extf
// CHECK: arith.addf {{.*}} : f64
// CHECK: arith.truncf
// CHECK: } {tenon.independent}
func.func @scan(%x: !m) -> !m {
  %0 = tenon.cumsum %x dim 1 : !m
  return %0 : !m
}

// The indices are checked before the scatter starts.
// KEPT: cf.assert {{.*}} index that is out of range
// KEPT: structured.scatter
// CHECK-LABEL: @scatter
// CHECK: scf.for
// CHECK-NOT: cf.assert
// CHECK: } {tenon.unordered}
func.func @scatter(%x: !m, %index: tensor<4x2xi64>) -> !m {
  %0 = tenon.scatter %x, %index, %x dim 1 : (!m, tensor<4x2xi64>, !m) -> !m
  return %0 : !m
}

// KEPT: arith.extui {{.*}} : i8 to i32
// KEPT: structured.argsort %{{.*}} sizes [8] dim 0 : tensor<8xi32>
// CHECK-LABEL: @sort
// CHECK: scf.for
// CHECK: arith.cmpi slt, {{.*}} : i32
func.func @sort(%x: tensor<8xui8>) -> tensor<8xi64> {
  %0 = tenon.argsort %x dim 0 : tensor<8xui8> -> tensor<8xi64>
  return %0 : tensor<8xi64>
}

// KEPT: structured.attention %arg0, %arg0, %arg0 scale %{{.*}} sizes [4, 4, 8, 8] causal
// CHECK-LABEL: @causal_attention
// CHECK-COUNT-5: tenon.causal = array<i64: 0, 1>
// CHECK: tenon.causal = array<i64: 0, 2>
func.func @causal_attention(%x: !m) -> !m {
  %0 = tenon.attention %x, %x, %x causal : (!m, !m, !m) -> !m
  return %0 : !m
}

// CHECK-LABEL: @full_attention
// CHECK-NOT: tenon.causal
func.func @full_attention(%x: !m) -> !m {
  %0 = tenon.attention %x, %x, %x : (!m, !m, !m) -> !m
  return %0 : !m
}
