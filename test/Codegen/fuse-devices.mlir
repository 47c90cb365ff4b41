// RUN: tensor-opt %s --tenon-to-linalg --tenon-fuse=accelerator=cuda | FileCheck %s
// RUN: not tensor-opt %s --tenon-to-linalg --tenon-fuse=accelerator=interpreter 2>&1 | FileCheck %s --check-prefix=NONE
// NONE: there is no target 'interpreter' that runs kernels

// CHECK: tenon.accelerator = "cuda", tenon.device_index = 1
// CHECK: kernel.region shared 1 {
// CHECK: math.exp
// CHECK: kernel.buffer [4] on "cuda"
// CHECK: kernel.region on "cuda" {
// CHECK: kernel.transfer
// CHECK: kernel.region shared 1 on "cuda" {
// CHECK: math.sin
!v = tensor<4xf32>
func.func @main(%x: !v {tenon.device = #tenon.device<cpu>}) -> !v {
  %0 = tenon.exp %x : !v
  %1 = tenon.to_device %0 to <cuda:1> : !v
  %2 = tenon.sin %1 : !v
  return %2 : !v
}
