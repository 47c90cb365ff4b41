// RUN: tensor-opt %s --canonicalize | FileCheck %s

!q = tensor<1x6x1x8xf32>
!k = tensor<1x6x9x8xf32>

// CHECK-LABEL: @repeated_heads
// CHECK: tenon.attention %{{.*}}, %arg1, %arg1 mask {{.*}} -> tensor<1x2x3x1x8xf32>
func.func @repeated_heads(%q: !q, %cache: tensor<1x2x1x9x8xf32>, %mask: tensor<1x1x1x9xi1>) -> !q {
  %0 = tenon.expand %cache [1, 2, 3, 9, 8] : tensor<1x2x1x9x8xf32> -> tensor<1x2x3x9x8xf32>
  %1 = tenon.reshape %0 [1, 6, 9, 8] : tensor<1x2x3x9x8xf32> -> !k
  %2 = tenon.attention %q, %1, %1 mask %mask : (!q, !k, !k, tensor<1x1x1x9xi1>) -> !q
  return %2 : !q
}

// CHECK-LABEL: @tiled_heads
// CHECK: tenon.attention %arg0
func.func @tiled_heads(%q: !q, %cache: tensor<1x1x2x9x8xf32>) -> !q {
  %0 = tenon.expand %cache [1, 3, 2, 9, 8] : tensor<1x1x2x9x8xf32> -> tensor<1x3x2x9x8xf32>
  %1 = tenon.reshape %0 [1, 6, 9, 8] : tensor<1x3x2x9x8xf32> -> !k
  %2 = tenon.attention %q, %1, %1 : (!q, !k, !k) -> !q
  return %2 : !q
}
