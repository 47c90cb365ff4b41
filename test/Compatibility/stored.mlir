// What a release has stored opens in every later one. The number in a file's name is its format's
// version, and docs/tools.md lists them.

// DEFINE: %{inputs} = --input 2x4xf16=1,2,3,4,5,6,7,8 --input 2x1xi64=3,0 --input f64=0.5
// RUN: tensor-run %S/Inputs/sample.mlir %{inputs} | FileCheck %s
// RUN: tensor-run %S/Inputs/sample-0.mlirbc %{inputs} | FileCheck %s
// RUN: tensor-run %S/Inputs/sample-1.mlirbc %{inputs} | FileCheck %s
// RUN: %if x86_64 %{ tensor-run %S/Inputs/sample-1.so %{inputs} | FileCheck %s %}
// RUN: %if x86_64 %{ tensor-run %S/Inputs/sample-2.so %{inputs} | FileCheck %s %}
// RUN: %if x86_64 %{ tensor-run %S/Inputs/sample-3.so %{inputs} | FileCheck %s %}
// CHECK:      2x3xf16=5.5,7,8.5,13.5,15,16.5
// CHECK-NEXT: 2x4xf16=1,2,3,5,10,6,7,8
// CHECK-NEXT: i64=5

// Each form of op reads as its text does.
// RUN: tensor-opt %S/Inputs/ops.mlir > %t.text
// RUN: tensor-opt %S/Inputs/ops-0.mlirbc | diff - %t.text
// RUN: tensor-opt %S/Inputs/ops-1.mlirbc | diff - %t.text

// What version 1 added survives.
// RUN: tensor-opt %s --emit-bytecode | tensor-opt | FileCheck %s --check-prefix=REDUCE
// REDUCE: tenon.scatter {{.*}} reduce "amax"
func.func @reduce(%x: tensor<2xi64>) -> tensor<2xi64> {
  %0 = tenon.scatter %x, %x, %x dim 0 reduce "amax" : (tensor<2xi64>, tensor<2xi64>, tensor<2xi64>) -> tensor<2xi64>
  return %0 : tensor<2xi64>
}

// RUN: not tensor-opt %S/Inputs/sample-9.mlirbc 2>&1 | FileCheck %s --check-prefix=LATER
// LATER: the file has version 9 of Tenon's dialect, and this Tenon reads up to 1
