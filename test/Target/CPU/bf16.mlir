// A bf16 matmul uses the best instructions that the processor has.
// DEFINE: %{cpu} = cooperlake
// DEFINE: %{lower} = tensor-opt %s --tenon-to-llvm=cpu=%{cpu} | mlir-translate --mlir-to-llvmir
// RUN: %{lower} | llc -mcpu=%{cpu} | FileCheck %s --check-prefix=PAIRS --implicit-check-not=tmm
// PAIRS-COUNT-24: vdpbf16ps {{.*}}%zmm

// REDEFINE: %{cpu} = sapphirerapids
// RUN: %{lower} | llc -mcpu=%{cpu} | FileCheck %s --check-prefix=TILES
// TILES: ldtilecfg
// TILES-COUNT-4: tdpbf16ps
// TILES: tilerelease

// The same code runs here, with all but AMX in the oldest instructions.
// RUN: %{lower} | llc -mattr=+amx-bf16 -relocation-model=pic -filetype=obj -o %t.o
// RUN: %cxx %S/Inputs/run-with-amx.cpp %t.o %library -Wl,--wrap=syscall -o %t
// RUN: %t bf16 | FileCheck %s
// CHECK-COUNT-5: {{^}}0 wrong

// With many rows, the right operand is packed ahead, and one call takes several panels.
// RUN: sed '/^!.* rows$/s/<?/<300/' %s | tensor-opt --tenon-to-llvm=cpu=%{cpu} | mlir-translate --mlir-to-llvmir -o %t.ll
// RUN: FileCheck %s --check-prefix=AHEAD < %t.ll
// AHEAD: @kernel_0_pack
// RUN: llc -mattr=+amx-bf16 -relocation-model=pic -filetype=obj %t.ll -o %t.o
// RUN: %cxx %S/Inputs/run-with-amx.cpp %t.o %library -Wl,--wrap=syscall -o %t
// RUN: %t bf16 300 | FileCheck %s

!lhs = tensor<?x?xbf16> // rows
!rhs = tensor<?x?xbf16>
!result = tensor<?x?xf32> // rows
func.func @main(%x: !lhs, %y: !rhs) -> !result {
  %0 = tenon.matmul %x, %y accumulator : (!lhs, !rhs) -> !result
  return %0 : !result
}
