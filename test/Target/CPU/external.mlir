// RUN: tensor-opt %s --tenon-to-llvm | FileCheck %s
// RUN: not tensor-run %s --input 2xf32=1,2 2>&1 | FileCheck %s --check-prefix=NO-HANDLER
// RUN: not tensor-compile %s -o %t.so 2>&1 | FileCheck %s --check-prefix=LIBRARY
// RUN: not tensor-opt %s --tenon-to-iree 2>&1 | FileCheck %s --check-prefix=IREE

// CHECK-NOT: llvm.func @filter
// CHECK: llvm.call @tenonCallExternal(
// NO-HANDLER: the external function 'filter' has no handler in this thread
// LIBRARY: a library cannot call the external function 'filter'
// IREE: the external function 'filter' has no lowering to IREE
func.func private @filter(tensor<2xf32>) -> tensor<?xcomplex<f32>> attributes {tenon.external}

func.func @main(%x: tensor<2xf32>) -> tensor<?xf32> {
  %0 = call @filter(%x) : (tensor<2xf32>) -> tensor<?xcomplex<f32>>
  %1 = tenon.abs %0 : (tensor<?xcomplex<f32>>) -> tensor<?xf32>
  return %1 : tensor<?xf32>
}
