// A module that was stored after --tenon-to-linalg runs as its source does.
// UNSUPPORTED: target=interpreter
// RUN: tensor-opt %s --tenon-to-linalg -o %t.mlir
// DEFINE: %{run} = tensor-run %t.mlir --target %target --function

// RUN: %{run} scan --input 2x3xf32=1,2,3,4,5,6 | FileCheck %s --check-prefix=SCAN
// SCAN: 2x3xf32=1,2,3,5,7,9
func.func @scan(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %0 = tenon.cumsum %x dim 0 : tensor<?x3xf32> -> tensor<?x3xf32>
  return %0 : tensor<?x3xf32>
}

!table = tensor<3x2xi32>
!rows = tensor<?x2xi32>
// RUN: %{run} scatter --input 3x2xi32=1 --input 3x2xi32=1,2,3,4,5,6 --input 3xi64=2,0,2 | FileCheck %s --check-prefix=SCATTER
// SCATTER: 3x2xi32=4,5,1,1,7,9
// RUN: not %{run} scatter --input 3x2xi32=1 --input 1x2xi32=1 --input 1xi64=3 2>&1 | FileCheck %s --check-prefix=RANGE
// RANGE: out of range
func.func @scatter(%table: !table, %rows: !rows, %ids: tensor<?xi64>) -> !table {
  %0 = tenon.index_put %table, %rows[%ids] dims [0] accumulate : (!table, !rows, tensor<?xi64>) -> !table
  return %0 : !table
}
