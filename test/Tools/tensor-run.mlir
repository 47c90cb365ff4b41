// RUN: tensor-run %s --input 2xf32=1,2 --output %t.npy | count 0
// RUN: tensor-run %s --input %t.npy --time 2>&1 | FileCheck %s
// CHECK-DAG: 2xf32=1,2
// CHECK-DAG: ms a call, the median of

// RUN: not tensor-run %s --input 2xf32=1,2,3 2>&1 | FileCheck %s -DCAUSE="it needs 2 values, but has 3" --check-prefix=BAD
// RUN: not tensor-run %s --input 2xf32=1,x 2>&1 | FileCheck %s -DCAUSE="'x' is no f32" --check-prefix=BAD
// RUN: not tensor-run %s --input 2xi8=1,128 2>&1 | FileCheck %s -DCAUSE="'128' is no i8" --check-prefix=BAD
// RUN: not tensor-run %s --input 2xfloat=1 2>&1 | FileCheck %s -DCAUSE="'float' is no dtype" --check-prefix=BAD
// RUN: not tensor-run %s --input 99999999x99999999xf32=1 2>&1 | FileCheck %s -DCAUSE="more than 2^48" --check-prefix=BAD
// RUN: not tensor-run %s --input %t.missing.npy 2>&1 | FileCheck %s -DCAUSE="No such file" --check-prefix=BAD
// RUN: not tensor-run %s --function other 2>&1 | FileCheck %s -DCAUSE="the module has negate" --check-prefix=BAD
// RUN: not tensor-run %s --target tpu 2>&1 | FileCheck %s -DCAUSE="unknown target 'tpu'" --check-prefix=BAD
// RUN: not tensor-run %s --input 2xf32=1 --output %t.a --output %t.b 2>&1 | FileCheck %s -DCAUSE="has 1 results" --check-prefix=BAD
// Later processors dropped this one's XOP instructions.
// RUN: not tensor-run %s --cpu bdver2 2>&1 | FileCheck %s -DCAUSE="'bdver2'" --check-prefix=BAD
// BAD: error: {{.*}}[[CAUSE]]

func.func @negate(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = tenon.neg %x : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
