// A matmul of bytes uses the best instructions that the processor has.
// DEFINE: %{cpu} = x86-64-v3
// DEFINE: %{edit} = ''
// DEFINE: %{lower} = sed %{edit} %s | tensor-opt --tenon-to-llvm=cpu=%{cpu} | mlir-translate --mlir-to-llvmir
// RUN: %{lower} | llc -mcpu=%{cpu} | FileCheck %s --check-prefix=PAIRS
// PAIRS-COUNT-12: vpmaddwd {{.*}}%ymm

// REDEFINE: %{cpu} = alderlake
// RUN: %{lower} | llc -mcpu=%{cpu} | FileCheck %s --check-prefix=AVX-VNNI
// AVX-VNNI-COUNT-12: {vex} vpdpbusd {{.*}}%ymm

// REDEFINE: %{cpu} = znver4
// RUN: %{lower} | llc -mcpu=%{cpu} | FileCheck %s --check-prefix=VNNI
// VNNI-COUNT-24: vpdpbusd {{.*}}%zmm

// REDEFINE: %{cpu} = sapphirerapids
// RUN: %{lower} | llc -mcpu=%{cpu} | FileCheck %s --check-prefix=TILES
// TILES-COUNT-4: tdpbusd

// The same code runs here, with all but AMX in the oldest instructions.
// DEFINE: %{link} = llc -mattr=+amx-int8 -relocation-model=pic -filetype=obj -o %t.o && %cxx %t.main.o %t.o %library -Wl,--wrap=syscall -o %t
// RUN: %cxx -c %S/Inputs/run-with-amx.cpp -o %t.main.o
// RUN: %{lower} | %{link} && %t ui8 | FileCheck %s
// CHECK-COUNT-5: {{^}}0 wrong

// With signed rows, and so many that the right operand is packed ahead.
// REDEFINE: %{edit} = -e '/^!.* rows$/s/<?/<300/' -e 's/xui8/xi8/'
// RUN: %{lower} | %{link} && %t i8 300 | FileCheck %s

!lhs = tensor<?x?xui8> // rows
!rhs = tensor<?x?xi8>
!result = tensor<?x?xi32> // rows
func.func @main(%x: !lhs, %y: !rhs) -> !result {
  %0 = tenon.cast %x : !lhs -> !result
  %1 = tenon.cast %y : !rhs -> tensor<?x?xi32>
  %2 = tenon.matmul %0, %1 : (!result, tensor<?x?xi32>) -> !result
  return %2 : !result
}
