// RUN: tensor-opt %s --tenon-convert-to-linalg=keep_structured --canonicalize --tenon-form-kernels > %t
// RUN: FileCheck %s < %t
// RUN: tensor-opt %t --tenon-cpu-schedule=cpu=x86-64-v3 | FileCheck %s --check-prefix=SCHEDULED
// RUN: not tensor-opt %s --tenon-to-iree 2>&1 | FileCheck %s --check-prefix=IREE

// Dropout stores a byte for each element, and never the generator's words.
// CHECK: kernel.buffer [4096] : memref<?xi8>
// CHECK: kernel.mersenne_twister %{{.*}} below
// SCHEDULED: arith.xori {{.*}} : vector<8xi32>
// SCHEDULED: arith.cmpi slt, {{.*}} : vector<8xi64>
// IREE: 'tenon.bernoulli' op has no lowering to IREE
func.func @dropout(%x: tensor<4096xf32>, %state: tensor<632xi64>) -> (tensor<4096xf32>, tensor<632xi64>) {
  %p = arith.constant 0.9 : f64
  %next, %mask = tenon.bernoulli %state [4096], %p : tensor<4096xi1>
  %kept = tenon.cast %mask : tensor<4096xi1> -> tensor<4096xf32>
  %0 = tenon.mul %x, %kept : (tensor<4096xf32>, tensor<4096xf32>) -> tensor<4096xf32>
  return %0, %next : tensor<4096xf32>, tensor<632xi64>
}
