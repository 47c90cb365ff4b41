// RUN: tensor-opt %s --tenon-convert-to-linalg=keep_structured --tenon-expand-structured=keep=cached_attention --cse --tenon-fuse | FileCheck %s

!q = tensor<4x1x8xbf16>
!k = tensor<4x100x8xbf16>

// Layers that share a mask share the search for its ends.
// CHECK-LABEL: @two_layers
// CHECK: arith.maxsi
// CHECK: kernel.attention {{.*}} mask %{{[0-9]+}} ends
// CHECK-NOT: arith.maxsi
// CHECK: kernel.attention {{.*}} mask %{{[0-9]+}} ends
func.func @two_layers(%q: !q, %k: !k, %mask: tensor<1x100xi1>) -> !q {
  %0 = tenon.attention %q, %k, %k mask %mask : (!q, !k, !k, tensor<1x100xi1>) -> !q
  %1 = tenon.attention %0, %k, %k mask %mask : (!q, !k, !k, tensor<1x100xi1>) -> !q
  return %1 : !q
}

// CHECK-LABEL: @a_mask_for_each_head
// CHECK: kernel.attention {{.*}} mask %{{[0-9]+}} outs
func.func @a_mask_for_each_head(%q: !q, %k: !k, %mask: tensor<4x1x100xf32>) -> !q {
  %0 = tenon.attention %q, %k, %k mask %mask : (!q, !k, !k, tensor<4x1x100xf32>) -> !q
  return %0 : !q
}

// CHECK-LABEL: @no_cache
// CHECK-NOT: kernel.attention
func.func @no_cache(%k: !k) -> !k {
  %0 = tenon.attention %k, %k, %k : (!k, !k, !k) -> !k
  return %0 : !k
}
