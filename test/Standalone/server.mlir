// RUN: rm -rf %t && mkdir %t
// RUN: tensor-compile %s -o %t/libnamed.so.1 --prefix own --header %t/named.h
// RUN: FileCheck %s --check-prefix=HEADER < %t/named.h
// HEADER:      /// arguments[0] is "table", a tensor<?xf32>, size 0 from 2 to 8
// HEADER-NEXT: /// arguments[1] is "row ids", a tensor<1xi64>
// HEADER-NEXT: /// arguments[2] is "total", a tensor<1xf32>, which the call updates
// HEADER-NEXT: /// results[0] is "rows", a tensor<1xf32>

// RUN: %cc -Wall -Werror -I %t %S/Inputs/server.c -o %t/server
// RUN: %t/server %t/libnamed.so.1 | FileCheck %s
// CHECK:      table: rank 1, 2 to 8
// CHECK-NEXT: row ids: rank 1, 1 to 1
// CHECK-NEXT: total: rank 1, 1 to 1, updated
// CHECK-NEXT: rows: rank 1, 1 to 1
// CHECK-NEXT: code 2: server.mlir:[[@LINE+9]]: 'tenon.gather' op has an index that is out of range: 9, for a dimension of size 4
// CHECK-NEXT: code 1: server.mlir:{{.*}}table{{.*}}16
// CHECK-NEXT: code 0:
// CHECK-NEXT: 20
// CHECK-NEXT: unloaded
!one = tensor<1xf32>
func.func @pick(%table: tensor<?xf32> {tenon.name = "table", tenon.min_sizes = array<i64: 2>, tenon.max_sizes = array<i64: 8>},
                %ids: tensor<1xi64> {tenon.name = "row ids"}, %total: !one {tenon.name = "total"})
    -> (!one {tenon.name = "rows"}, !one {tenon.mutates = 2}) {
  %0 = tenon.gather %table, %ids dim 0 : (tensor<?xf32>, tensor<1xi64>) -> !one
  %1 = tenon.add %total, %0 : (!one, !one) -> !one
  return %0, %1 : !one, !one
}

// The library has no path of the machine that compiled it.
// RUN: not grep -F %S %t/libnamed.so.1 %t/named.h

// A header of Tenon's is replaced, and anyone else's is not.
// RUN: tensor-compile %s -o %t/named.so
// RUN: echo "int mine;" > %t/app.h
// RUN: not tensor-compile %s -o %t/app.so 2>&1 | FileCheck %s --check-prefix=TAKEN
// RUN: grep "int mine;" %t/app.h && not ls %t/app.so
// TAKEN: app.h

// RUN: not tensor-compile %s -o %t/x.so --prefix "a b" 2>&1 | FileCheck %s --check-prefix=PREFIX
// PREFIX: a b
