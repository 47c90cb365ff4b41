// RUN: rm -rf %t && mkdir %t
// RUN: tensor-compile %s -o %t/first.so
// RUN: tensor-compile %s -o %t/lib2-nd.so
// RUN: %cc -std=c99 -Wall -Werror -I %t %S/Inputs/caller.c %t/first.so %t/lib2-nd.so -pthread -Wl,-rpath,%t -o %t/caller
// RUN: %t/caller | FileCheck %s
// CHECK:      {{^}}0 wrong
// CHECK-NEXT: library.mlir:[[@LINE+7]]: 'tenon.floor_div' op divides an integer by zero
// CHECK-NEXT: function 'main' takes a tensor<i32> as argument 1, but got a tensor<f32>
// CHECK-NEXT: as argument 0, but got one with no data
// CHECK-NEXT: takes 2 arguments, but got 1
// CHECK-NEXT: no function is named 'other'
// CHECK-NEXT: {{^}}7
func.func @main(%x: tensor<?xi32>, %y: tensor<i32>) -> tensor<?xi32> {
  %0 = tenon.floor_div %x, %y : (tensor<?xi32>, tensor<i32>) -> tensor<?xi32>
  return %0 : tensor<?xi32>
}

// A name is no code.
func.func @"*/\"odd\0A\\#"() -> i64 {
  %0 = arith.constant 7 : i64
  return %0 : i64
}

// RUN: %cxx -fsyntax-only -Wall -Werror -x c++ %t/first.h -Wno-unused-function
// RUN: FileCheck %s --check-prefix=HEADER < %t/first.h
// HEADER:      /// arguments[0] is a tensor<?xi32>
// HEADER-NEXT: /// arguments[1] is a tensor<i32>
// HEADER-NEXT: /// results[0] is a tensor<?xi32>
// HEADER-NEXT: first_main(

// RUN: tensor-run %t/first.so --input 2xi32=7,-7 --input i32=2 | FileCheck %s --check-prefix=OPENED
// OPENED: 2xi32=3,-4

// RUN: not tensor-compile %s -o %t/x.so --target iree-cpu 2>&1 | FileCheck %s --check-prefix=TARGET
// TARGET: a library is for the target 'cpu' or 'cuda', not 'iree-cpu'
// RUN: not tensor-compile %s -o %t/x.so --cpu abacus 2>&1 | FileCheck %s --check-prefix=CPU
// CPU: 'abacus' is no processor
// RUN: not tensor-compile %s -o %t/x.h 2>&1 | FileCheck %s --check-prefix=NAME
// NAME: a library's name ends in .so
// RUN: not tensor-compile %s -o %t/absent/x.so 2>&1 | FileCheck %s --check-prefix=FOLDER
// FOLDER: absent/x.so': No such file or directory
// RUN: mkdir %t/x.h && not tensor-compile %s -o %t/x.so
// RUN: not ls %t/x.so
