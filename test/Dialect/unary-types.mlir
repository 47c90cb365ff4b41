// RUN: tensor-opt %s | FileCheck %s

!t = tensor<4xf32>
// CHECK-COUNT-3: tenon.exp %arg0 : (tensor<4xf32>) -> tensor<4xf32>
// CHECK-COUNT-3: tenon.softmax %arg0 dim 0 : tensor<4xf32> -> tensor<4xf32>
// CHECK: tenon.moments %arg0 [0] {{.*}}: tensor<4xf32> -> tensor<f32>, tensor<f32>, tensor<f32>
func.func @spellings(%x: !t) {
  %0 = tenon.exp %x : (!t) -> !t
  %1 = tenon.exp %x : !t -> !t
  %2 = tenon.exp %x : !t
  %3 = tenon.softmax %x dim 0 : (!t) -> !t
  %4 = tenon.softmax %x dim 0 : !t -> !t
  %5 = tenon.softmax %x dim 0 : !t
  %6:3 = tenon.moments %x [0] : (!t) -> tensor<f32>, tensor<f32>, tensor<f32>
  return
}
