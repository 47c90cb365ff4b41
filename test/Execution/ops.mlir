// What torch.compile never asks for: sizes that may be 1, vectors in matmul,
// numbers as results. test/python has the rest, against eager.

!m = tensor<?x?xf32>
!v = tensor<?xf32>

// RUN: %run broadcast --input 2x1xf32=10,20 --input 1x3xf32=1,2,3 | FileCheck %s --check-prefix=OUTER
// RUN: %run broadcast --input 2x3xf32=10,10,10,20,20,20 --input 2x3xf32=1,2,3,1,2,3 | FileCheck %s --check-prefix=OUTER
// RUN: %run broadcast --input 1x1xf32=1 --input 0x3xf32= | FileCheck %s --check-prefix=EMPTY
// OUTER: 2x3xf32=11,12,13,21,22,23
// EMPTY: 0x3xf32={{$}}
func.func @broadcast(%x: !m, %y: !m) -> !m {
  %0 = tenon.add %x, %y : (!m, !m) -> !m
  return %0 : !m
}

// RUN: %run products --input 2x2xf32=1,2,3,4 --input 2xf32=1,10 | FileCheck %s --check-prefix=PRODUCTS
// RUN: %run products --input 0x0xf32= --input 0xf32= | FileCheck %s --check-prefix=NO-TERMS
// PRODUCTS: 2xf32=21,43
// PRODUCTS: 2xf32=31,42
// PRODUCTS: f64=101
// NO-TERMS: f64=0
func.func @products(%a: !m, %v: !v) -> (!v, !v, f64) {
  %0 = tenon.matmul %a, %v : (!m, !v) -> !v
  %1 = tenon.matmul %v, %a : (!v, !m) -> !v
  %2 = tenon.matmul %v, %v : (!v, !v) -> tensor<f32>
  %3 = tenon.item %2 : tensor<f32> -> f64
  return %0, %1, %3 : !v, !v, f64
}

// RUN: %run matrices --input 2x0xf32= --input 0x5xf32= | FileCheck %s --check-prefix=ZEROS
// ZEROS: 2x5xf32=0,0,0,0,0,0,0,0,0,0
func.func @matrices(%a: !m, %b: !m) -> !m {
  %0 = tenon.matmul %a, %b : (!m, !m) -> !m
  return %0 : !m
}

// RUN: %run batches --input 1x1x2xf32=1,2 --input 2x2x1xf32=1,1,3,4 | FileCheck %s --check-prefix=BATCHES
// BATCHES: 2x1x1xf32=3,11
!b = tensor<?x?x?xf32>
func.func @batches(%a: !b, %b: !b) -> !b {
  %0 = tenon.matmul %a, %b : (!b, !b) -> !b
  return %0 : !b
}

// RUN: %run shapes --input 4xf32=1,2,3,4 --input i64=-3 | FileCheck %s --check-prefix=SHAPES
// SHAPES: 3xf32=2,3,4
// SHAPES: 3xf32=4,-3,-3
// SHAPES: 7xf32=4,3,2,1,2,3,4
// SHAPES: 4xf32=1,3,6,10
func.func @shapes(%x: !v, %i: i64) -> (!v, !v, !v, !v) {
  %n = arith.index_cast %i : i64 to index
  %0 = tenon.slice %x dim 0 [%n, 100] : !v -> !v
  %1 = tenon.pad %x, %i low [%n] high [2] : (!v, i64) -> !v
  %back = tenon.flip %x [0] : !v -> !v
  %2 = tenon.concat %back, %0 dim 0 : (!v, !v) -> !v
  %3 = tenon.cumsum %x dim 0 : !v -> !v
  return %0, %1, %2, %3 : !v, !v, !v, !v
}

// RUN: %run windows --input 1x1x4xf32=1,5,3,4 | FileCheck %s --check-prefix=WINDOWS
// WINDOWS: 1x1x3xf32=-4,2,-1
// WINDOWS: 1x1x2xi64=1,3
// WINDOWS: 1x1x4xf32=0.25,0.25,0.25,0.25
func.func @windows(%x: tensor<1x1x?xf32>) -> (tensor<1x1x?xf32>, tensor<1x1x?xi64>, tensor<1x1x?xf32>) {
  %w = tenon.constant dense<[[[1.0, -1.0]]]> : tensor<1x1x2xf32>
  %0 = tenon.convolution %x, %w stride [1] padding [0] dilation [1] : (tensor<1x1x?xf32>, tensor<1x1x2xf32>) -> tensor<1x1x?xf32>
  %1:2 = tenon.max_pool %x window [2] stride [2] padding [0] dilation [1] : tensor<1x1x?xf32> -> tensor<1x1x?xf32>, tensor<1x1x?xi64>
  %ones = tenon.sign %x : (tensor<1x1x?xf32>) -> tensor<1x1x?xf32>
  %2 = tenon.softmax %ones dim 2 : tensor<1x1x?xf32> -> tensor<1x1x?xf32>
  return %0, %1#1, %2 : tensor<1x1x?xf32>, tensor<1x1x?xi64>, tensor<1x1x?xf32>
}

// A function may have the name of one in libm.
// RUN: %run exp --input 'complex<f64>=0,2' | FileCheck %s --check-prefix=COMPLEX
// COMPLEX: 2xcomplex<f64>=-0.4161468365471424,0.9092974268256817,1,0
func.func @exp(%z: complex<f64>) -> tensor<2xcomplex<f64>> {
  %factors = tenon.constant dense<[true, false]> : tensor<2xi1>
  %0 = tenon.mul %factors, %z {default_dtype = f64} : (tensor<2xi1>, complex<f64>) -> tensor<2xcomplex<f64>>
  %1 = tenon.exp %0 : (tensor<2xcomplex<f64>>) -> tensor<2xcomplex<f64>>
  return %1 : tensor<2xcomplex<f64>>
}

// RUN: %run order --input 6xf32=2,nan,-0,2,0,-inf | FileCheck %s --check-prefix=ORDER
// RUN: %run order --input 0xf32= | FileCheck %s --check-prefix=NO-ORDER
// ORDER: 6xi64=5,2,4,0,3,1
// ORDER: 6xi64=1,0,3,2,4,5
// NO-ORDER-COUNT-2: 0xi64={{$}}
func.func @order(%x: !v) -> (tensor<?xi64>, tensor<?xi64>) {
  %0 = tenon.argsort %x dim 0 : !v -> tensor<?xi64>
  %1 = tenon.argsort %x dim 0 descending : !v -> tensor<?xi64>
  return %0, %1 : tensor<?xi64>, tensor<?xi64>
}

// RUN: %run running --input 5xf32=-inf,0,-1,nan,2 | FileCheck %s --check-prefix=RUNNING
// RUNNING: 5xf32=-inf,0,0,nan,nan
// RUNNING: 5xf32=-inf,-inf,-inf,nan,nan
// RUNNING: 5xf32=-inf,0,0.31326{{[0-9]*}},nan,nan
func.func @running(%x: !v) -> (!v, !v, !v) {
  %0 = tenon.cummax %x dim 0 : !v
  %1 = tenon.cummin %x dim 0 : !v
  %2 = tenon.logcumsumexp %x dim 0 : !v
  return %0, %1, %2 : !v, !v, !v
}

// RUN: %run resources | FileCheck %s --check-prefix=RESOURCES
// RESOURCES: 2xf32=2,6
func.func @resources() -> tensor<2xf32> {
  %one = tenon.constant dense_resource<one_element> : tensor<f32>
  %two = tenon.constant dense_resource<two_elements> : tensor<2xf32>
  %0 = tenon.mul %two, %one : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

{-#
  dialect_resources: {builtin: {one_element: "0x0400000000000040", two_elements: "0x040000000000803F00004040"}}
#-}

// The first is Random123's known answer for Philox4x32-10, 0xe169c58d6627e8d5. A narrow dtype has its low bits.
// RUN: %run philox --input 1xi64=0 --input 1xi32=0 | FileCheck %s --check-prefix=PHILOX
// PHILOX: 1xi64=-2204013331526194987
// PHILOX: 1xi32=1713891541
func.func @philox(%wide: tensor<1xi64>, %narrow: tensor<1xi32>) -> (tensor<1xi64>, tensor<1xi32>) {
  %0 = tenon.philox %wide, %wide : (tensor<1xi64>, tensor<1xi64>) -> tensor<1xi64>
  %1 = tenon.philox %narrow, %narrow : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>
  return %0, %1 : tensor<1xi64>, tensor<1xi32>
}
