// With AVX-512, LLVM would store the 17th element of each row at the 32 bits that it had before it
// was truncated, and so overwrite the first of the next row.
// RUN: tensor-compile %s -o %t.so --cpu skylake-avx512
// RUN: llvm-objdump -d --no-show-raw-insn %t.so | FileCheck %s
// CHECK-COUNT-17: vpmovdw
// CHECK-NOT: movl {{%.*}}, {{.*}}(
// CHECK: movw {{%.*}}, {{.*}}(
func.func @main(%x: tensor<17x20xbf16>) -> tensor<20x17xbf16> {
  %0 = tenon.permute %x [1, 0] : tensor<17x20xbf16> -> tensor<20x17xbf16>
  return %0 : tensor<20x17xbf16>
}
