// RUN: tensor-opt %s --tenon-cpu-expand-math | FileCheck %s

// CHECK-LABEL: @f32
// CHECK-NOT: math.exp
// CHECK: return
func.func @f32(%x: vector<8xf32>) -> vector<8xf32> {
  %0 = math.exp %x : vector<8xf32>
  return %0 : vector<8xf32>
}

// CHECK-LABEL: @f64
// CHECK-NOT: math.exp
// CHECK: return
func.func @f64(%x: vector<8xf64>) -> vector<8xf64> {
  %0 = math.exp %x : vector<8xf64>
  return %0 : vector<8xf64>
}

// CHECK-LABEL: @f32_through_f64
// CHECK: arith.extf {{.*}} to vector<8xf64>
// CHECK-NOT: math.powf
// CHECK: arith.truncf
func.func @f32_through_f64(%x: vector<8xf32>) -> vector<8xf32> {
  %0 = math.powf %x, %x : vector<8xf32>
  return %0 : vector<8xf32>
}

// A large quotient is left to libm.
// CHECK-LABEL: @remainder
// CHECK: scf.if
// CHECK-NEXT: arith.remf
func.func @remainder(%x: vector<8xf32>, %y: vector<8xf32>) -> vector<8xf32> {
  %0 = arith.remf %x, %y : vector<8xf32>
  return %0 : vector<8xf32>
}

// CHECK-LABEL: gpu.module
// CHECK: math.exp
gpu.module @kernels {
  gpu.func @on_the_gpu(%x: f32) -> f32 {
    %0 = math.exp %x : f32
    gpu.return %0 : f32
  }
}
