// RUN: tensor-opt %s --tenon-convert-to-linalg=keep_structured --tenon-expand-structured=keep=attention | FileCheck %s --implicit-check-not=structured.attention
// RUN: tensor-opt %s --tenon-convert-to-linalg=keep_structured --tenon-expand-structured=keep=narrow_attention | FileCheck %s --check-prefix=NARROW --implicit-check-not=structured.attention
// RUN: tensor-opt %s --tenon-convert-to-linalg=keep_structured --tenon-expand-structured=keep=attention_grad | FileCheck %s --check-prefix=WIDE

// CHECK-LABEL: @many_queries
// CHECK: structured.attention
!many = tensor<16x8xf32>
func.func @many_queries(%x: !many) -> !many {
  %0 = tenon.attention %x, %x, %x : (!many, !many, !many) -> !many
  return %0 : !many
}

// CHECK-LABEL: @few_queries
// CHECK: math.exp
!few = tensor<15x8xf32>
func.func @few_queries(%x: !few) -> !few {
  %0 = tenon.attention %x, %x, %x : (!few, !few, !few) -> !few
  return %0 : !few
}

// CHECK-LABEL: @narrow
// CHECK: math.exp
!narrow = tensor<16x8xbf16>
func.func @narrow(%x: !narrow) -> !narrow {
  %0 = tenon.attention %x, %x, %x : (!narrow, !narrow, !narrow) -> !narrow
  return %0 : !narrow
}

// NARROW-LABEL: @whole_fragments
// NARROW: structured.attention
!whole = tensor<16x32xf16>
func.func @whole_fragments(%x: !whole) -> !whole {
  %0 = tenon.attention %x, %x, %x : (!whole, !whole, !whole) -> !whole
  return %0 : !whole
}

// NARROW-LABEL: @narrow_gradients
// NARROW-NOT: arith.extf
// NARROW: structured.attention_grad {{.*}} : tensor<1x1x1x16x32xf16>
// WIDE-LABEL: @narrow_gradients
// WIDE: arith.extf
// WIDE: structured.attention_grad {{.*}} : tensor<1x1x1x16x32xf32>
// WIDE: arith.truncf
!heads = tensor<1x1x16x32xf16>
func.func @narrow_gradients(%x: !heads) -> !heads {
  %0:3 = tenon.attention_grad %x, %x, %x, %x : (!heads, !heads, !heads, !heads) -> (!heads, !heads, !heads)
  return %0#0 : !heads
}
