// RUN: tensor-opt %s --tenon-convert-to-linalg=keep_structured --canonicalize | FileCheck %s
// RUN: tensor-opt %s --tenon-to-linalg | mlir-opt | FileCheck %s --check-prefix=EXPANDED

// Complex rows are read and returned as they lie, with no split into planes.
// CHECK-LABEL: @direct
// CHECK-NOT: linalg.generic
// CHECK: %[[RESULT:.*]] = structured.fft %arg0 roots %{{.*}} sizes [3, 24] inverse scale 5.0
// CHECK-NEXT: return %[[RESULT]]
// A step for each of the radices 4, 2 and 3.
// EXPANDED-LABEL: @direct
// EXPANDED-COUNT-3: linalg.generic
// EXPANDED-NOT: linalg.generic
// EXPANDED: return
func.func @direct(%x: tensor<3x24xcomplex<f32>>) -> tensor<3x24xcomplex<f32>> {
  %0 = tenon.fft %x dim 1 inverse scale 5.0 : tensor<3x24xcomplex<f32>>
  return %0 : tensor<3x24xcomplex<f32>>
}

// CHECK-LABEL: @real
// CHECK: structured.fft {{.*}} sizes [1, 200] real
func.func @real(%x: tensor<400xf32>) -> tensor<201xcomplex<f32>> {
  %0 = tenon.rfft %x dim 0 : tensor<400xf32> -> tensor<201xcomplex<f32>>
  return %0 : tensor<201xcomplex<f32>>
}

// A prime length is a convolution: the filter, the signal, and back.
// CHECK-LABEL: @prime
// CHECK-COUNT-3: structured.fft {{.*}} sizes [1, 64]
func.func @prime(%x: tensor<17xcomplex<f64>>) -> tensor<17xcomplex<f64>> {
  %0 = tenon.fft %x dim 0 : tensor<17xcomplex<f64>>
  return %0 : tensor<17xcomplex<f64>>
}
