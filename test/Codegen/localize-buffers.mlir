// RUN: tensor-opt %s --tenon-to-linalg --tenon-fuse --tenon-join-kernels --tenon-localize-buffers \
// RUN:   | FileCheck %s --implicit-check-not=kernel.buffer --implicit-check-not=kernel.stage

!m = tensor<64x64xf32>

// CHECK-LABEL: @local
// CHECK: kernel.buffer [4096]
// CHECK: kernel.region
// CHECK-NEXT: kernel.buffer [4096]
// CHECK-COUNT-2: kernel.stage
func.func @local(%x: !m) -> !m {
  %0 = tenon.matmul %x, %x : (!m, !m) -> !m
  %1 = tenon.tanh %0 : !m
  return %1 : !m
}

// CHECK-LABEL: @returned
// CHECK-COUNT-2: kernel.buffer [4096]
// CHECK: kernel.region
// CHECK-COUNT-2: kernel.stage
func.func @returned(%x: !m) -> (!m, !m) {
  %0 = tenon.matmul %x, %x : (!m, !m) -> !m
  %1 = tenon.tanh %0 : !m
  return %0, %1 : !m, !m
}

// The exponential has two users, which end in one stage.
// CHECK-LABEL: @diamond
// CHECK: kernel.buffer [4096]
// CHECK: kernel.stage
// CHECK-NEXT: ^bb0(%{{.*}}: f32):
// CHECK-NEXT: math.exp
// CHECK-NOT: math.exp
func.func @diamond(%x: !m) -> !m {
  %0 = tenon.exp %x : !m
  %1 = tenon.sin %0 : !m
  %2 = tenon.add %0, %1 : (!m, !m) -> !m
  return %2 : !m
}
