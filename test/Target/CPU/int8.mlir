// DEFINE: %{lower} = tensor-opt %s --tenon-to-llvm
// RUN: %{lower}=cpu=x86-64-v3 | FileCheck %s --check-prefix=PAIRS
// RUN: %{lower}=cpu=znver4 | mlir-translate --mlir-to-llvmir | llc -mcpu=znver4 | FileCheck %s --check-prefix=VNNI
// RUN: %{lower}=cpu=alderlake | mlir-translate --mlir-to-llvmir | llc -mcpu=alderlake | FileCheck %s --check-prefix=AVX-VNNI
// RUN: %{lower}=cpu=sapphirerapids | mlir-translate --mlir-to-llvmir -o %t.ll
// RUN: llc -mcpu=sapphirerapids < %t.ll | FileCheck %s --check-prefix=AMX

// LLVM can rewrite AMX's instructions as loops, so their use runs on any machine.
// RUN: sed -E 's/^(define .*\)) \{$/\1 noinline optnone {/' %t.ll | llc -O0 -enable-x86-scalar-amx -relocation-model=pic -o %t.s
// RUN: %cc %t.s %S/Inputs/bare-runtime.c -o %t && %t | FileCheck %s

// PAIRS: llvm.x86.avx2.pmadd.wd
// VNNI: vpdpbusd {{.*}}zmm
// AVX-VNNI: {vex} vpdpbusd {{.*}}ymm
// AMX-DAG: tdpbusd
// AMX-DAG: tdpbssd
// CHECK: {{^}}0 differ

!a = tensor<37x150xi64>
!b = tensor<150x70xi64>
!c = tensor<37x70xi64>

func.func private @count(%a: !a, %b: !b, %got: tensor<37x70xi32>) -> i64 {
  %want = tenon.matmul %a, %b : (!a, !b) -> !c
  %0 = tenon.ne %got, %want : (tensor<37x70xi32>, !c) -> tensor<37x70xi1>
  %1 = tenon.sum %0 [0, 1] : tensor<37x70xi1> -> tensor<i64>
  %2 = tenon.item %1 : tensor<i64> -> i64
  return %2 : i64
}

func.func @main() -> i64 {
  %i = tenon.iota [37, 150] : !a
  %j = tenon.iota [150, 70] : !b
  %prime = arith.constant 7919 : i64
  %many = tenon.mul %i, %prime : (!a, i64) -> !a
  %more = tenon.mul %j, %j : (!b, !b) -> !b
  %signed = tenon.cast %many : !a -> tensor<37x150xi8>
  %unsigned = tenon.cast %many : !a -> tensor<37x150xui8>
  %weight = tenon.cast %more : !b -> tensor<150x70xi8>

  %x = tenon.cast %signed : tensor<37x150xi8> -> tensor<37x150xi32>
  %y = tenon.cast %unsigned : tensor<37x150xui8> -> tensor<37x150xi32>
  %w = tenon.cast %weight : tensor<150x70xi8> -> tensor<150x70xi32>
  %xw = tenon.matmul %x, %w : (tensor<37x150xi32>, tensor<150x70xi32>) -> tensor<37x70xi32>
  %yw = tenon.matmul %y, %w : (tensor<37x150xi32>, tensor<150x70xi32>) -> tensor<37x70xi32>

  %wideX = tenon.cast %signed : tensor<37x150xi8> -> !a
  %wideY = tenon.cast %unsigned : tensor<37x150xui8> -> !a
  %wideW = tenon.cast %weight : tensor<150x70xi8> -> !b
  %0 = call @count(%wideX, %wideW, %xw) : (!a, !b, tensor<37x70xi32>) -> i64
  %1 = call @count(%wideY, %wideW, %yw) : (!a, !b, tensor<37x70xi32>) -> i64
  %2 = arith.addi %0, %1 : i64
  return %2 : i64
}
