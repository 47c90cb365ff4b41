// Files as editors save them, as bytecode, and lowered already.
// DEFINE: %{save} = %python -c "import sys; open(sys.argv[2], 'w', encoding=sys.argv[3], newline='\r\n').write(open(sys.argv[1]).read())" %s %t
// RUN: %{save} utf-8-sig && tensor-run %t --input 2xui8=1,2 | FileCheck %s
// RUN: tensor-opt %t --emit-bytecode | tensor-run --input 2xui8=1,2 | FileCheck %s
// RUN: tensor-opt %t --tenon-to-linalg | tensor-run --input 2xui8=1,2 | FileCheck %s
// CHECK: 2xui8=255,254

// RUN: %{save} utf-16 && not tensor-opt %t 2>&1 | FileCheck %s --check-prefix=WIDE
// WIDE: is UTF-16; save it as UTF-8

// RUN: %python -c "print('module {' * 100000)" | not tensor-opt 2>&1 | FileCheck %s --check-prefix=DEEP
// DEEP: brackets nest more than 256 deep

func.func @main(%x: tensor<2xui8>) -> tensor<2xui8> {
  %0 = tenon.neg %x : (tensor<2xui8>) -> tensor<2xui8>
  return %0 : tensor<2xui8>
}
