// RUN: tensor-opt %s --tenon-cpu-expand-math | FileCheck %s

// CHECK-LABEL: @f32
// CHECK-NOT: math.exp
// CHECK: return
func.func @f32(%x: vector<8xf32>) -> vector<8xf32> {
  %0 = math.exp %x : vector<8xf32>
  return %0 : vector<8xf32>
}

// CHECK-LABEL: @f64
// CHECK: math.exp
func.func @f64(%x: vector<8xf64>) -> vector<8xf64> {
  %0 = math.exp %x : vector<8xf64>
  return %0 : vector<8xf64>
}

// CHECK-LABEL: gpu.module
// CHECK: math.exp
gpu.module @kernels {
  gpu.func @on_the_gpu(%x: f32) -> f32 {
    %0 = math.exp %x : f32
    gpu.return %0 : f32
  }
}
