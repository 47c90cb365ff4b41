// An attribute that an op does not have is a warning at its line, and the file still opens.
// RUN: tensor-opt %s 2>&1 >/dev/null | FileCheck %s --check-prefixes=CHECK,TEXT --implicit-check-not=warning:
// RUN: tensor-run %s --input 2xf32=1,3 2>&1 | FileCheck %s --check-prefixes=CHECK,TEXT,RESULT
// RUN: tensor-compile %s -o %t.so 2>&1 | FileCheck %s --check-prefixes=CHECK,TEXT
// RUN: tensor-opt %s --emit-bytecode -o %t.mlirbc && tensor-opt %t.mlirbc 2>&1 | FileCheck %s

!t = tensor<2xf32>
func.func @main(%x: !t) -> (tensor<f32>, tensor<f32>, !t) {
  // CHECK: unknown-attributes.mlir:[[@LINE+1]]:{{.*}}warning: 'tenon.var' op has no attribute 'unbiased', and ignores it; it has correction, dims, keepdim
  %0 = tenon.var %x [0] {unbiased = false} : !t -> tensor<f32>
  // CHECK: unknown-attributes.mlir:[[@LINE+1]]:{{.*}}warning: 'tenon.exp' op has no attribute 'base'
  %1 = tenon.exp %x {base = 2.0, mine.note = "a name with a dot is its dialect's"} : (!t) -> !t
  // TEXT: unknown-attributes.mlir:[[@LINE+1]]:{{.*}}warning: 'tenon.var' op has no attribute 'corection'
  %2 = "tenon.var"(%x) <{dims = array<i64: 0>, corection = 0.0}> : (!t) -> tensor<f32>
  // RESULT: f32=2
  return %0, %2, %1 : tensor<f32>, tensor<f32>, !t
}
