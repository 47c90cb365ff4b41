// Each run-time error names its op and its line.

!v = tensor<?xi32>

// RUN: not %run add --input 2xi32=1 --input 3xi32=1 2>&1 | FileCheck %s --check-prefix=SIZES
// RUN: not %run add --input 2xi32=1 --input 2xf32=1 2>&1 | FileCheck %s --check-prefix=DTYPE
// RUN: not %run add --input 2x1xi32=1 --input 2xi32=1 2>&1 | FileCheck %s --check-prefix=RANK
// RUN: not %run add --input 2xi32=1 2>&1 | FileCheck %s --check-prefix=COUNT
// DTYPE: errors.mlir:[[@LINE+3]]: function 'add' takes a tensor<?xi32> as argument 1, but got a tensor<2xf32>
// RANK: takes a tensor<?xi32> as argument 0, but got a tensor<2x1xi32>
// COUNT: takes 2 arguments, but got 1
func.func @add(%x: !v, %y: !v) -> !v {
  // SIZES: errors.mlir:[[@LINE+1]]: 'tenon.add' op has sizes that do not broadcast
  %0 = tenon.add %x, %y : (!v, !v) -> !v
  return %0 : !v
}

// RUN: not %run remainder --input 3xi32=1,0,1 2>&1 | FileCheck %s --check-prefix=ZERO
func.func @remainder(%x: !v) -> !v {
  // ZERO: errors.mlir:[[@LINE+1]]: 'tenon.remainder' op divides an integer by zero
  %0 = tenon.remainder %x, %x : (!v, !v) -> !v
  return %0 : !v
}

// The bad index is one whose element nobody reads.
// RUN: not %run gather --input 2xi32=1 --input 2xi32=0,2 2>&1 | FileCheck %s --check-prefix=GATHER
// RUN: not %run gather --input 2xi32=1 --input 2xi32=0,-1 2>&1 | FileCheck %s --check-prefix=GATHER
// RUN: not %run gather --input 0xi32= --input 1xi32=0 2>&1 | FileCheck %s --check-prefix=GATHER
func.func @gather(%x: !v, %index: !v) -> !v {
  // GATHER: errors.mlir:[[@LINE+1]]: 'tenon.gather' op has an index that is out of range
  %0 = tenon.gather %x, %index dim 0 : (!v, !v) -> !v
  %1 = tenon.slice %0 dim 0 [0, 1] : !v -> !v
  return %1 : !v
}

// RUN: not %run scatter --input 2xi32=0,2 2>&1 | FileCheck %s --check-prefix=SCATTER
func.func @scatter(%x: !v) -> !v {
  // SCATTER: errors.mlir:[[@LINE+1]]: 'tenon.scatter' op has an index that is out of range
  %0 = tenon.scatter %x, %x, %x dim 0 : (!v, !v, !v) -> !v
  return %0 : !v
}

// The error of a decomposed op's part names the op.
// RUN: not %run addmm --input 2xi32=1 --input 2x3xi32=1 2>&1 | FileCheck %s --check-prefix=INNER
func.func @addmm(%c: !v, %a: tensor<?x?xi32>) -> tensor<?x?xi32> {
  // INNER: errors.mlir:[[@LINE+1]]: 'tenon.addmm' op has inner sizes that differ
  %0 = tenon.addmm %c, %a, %a : (!v, tensor<?x?xi32>, tensor<?x?xi32>) -> tensor<?x?xi32>
  return %0 : tensor<?x?xi32>
}

// RUN: not %run argmax --input 0xi32= 2>&1 | FileCheck %s --check-prefix=EMPTY
func.func @argmax(%x: !v) -> tensor<i64> {
  // EMPTY: 'tenon.argmax' op cannot reduce a dimension that is empty
  %0 = tenon.argmax %x [0] : !v -> tensor<i64>
  return %0 : tensor<i64>
}

// RUN: not %run reshape --input 3xi32=1 2>&1 | FileCheck %s --check-prefix=RESHAPE
func.func @reshape(%x: !v) -> tensor<2x2xi32> {
  // RESHAPE: 'tenon.reshape' op changes the number of elements
  %0 = tenon.reshape %x [2, 2] : !v -> tensor<2x2xi32>
  return %0 : tensor<2x2xi32>
}

// RUN: not %run declared --input 3xi32=1 2>&1 | FileCheck %s --check-prefix=DECLARED
func.func @declared(%x: !v) -> tensor<4xi32> {
  // DECLARED: 'tenon.neg' op gives another shape than it declares
  %0 = tenon.neg %x : (!v) -> tensor<4xi32>
  return %0 : tensor<4xi32>
}

// RUN: not %run window --input 3xi32=1 2>&1 | FileCheck %s --check-prefix=WINDOW
func.func @window(%x: !v) -> tensor<2xi32> {
  // WINDOW: 'tenon.as_strided' op reaches outside its input
  %0 = tenon.as_strided %x [2] strides [2] offset [1] : !v -> tensor<2xi32>
  return %0 : tensor<2xi32>
}

// RUN: not %run full --input i64=-1 --input i64=0 2>&1 | FileCheck %s --check-prefix=NEGATIVE
// RUN: not %run full --input i64=4294967296 --input i64=0 2>&1 | FileCheck %s --check-prefix=HUGE
// RUN: not %run full --input i64=16000000 --input i64=0 2>&1 | FileCheck %s --check-prefix=MEMORY
// RUN: not %run full --input i64=1 --input i64=128 2>&1 | FileCheck %s --check-prefix=RANGE
func.func @full(%size: index, %value: i64) -> tensor<?x?xi8> {
  // NEGATIVE: 'tenon.full' op has a negative size
  // HUGE: 'tenon.full' op has more than 2^48 elements
  // MEMORY: out of memory
  // RANGE: 'tenon.full' op has a number that i8 cannot hold
  %0 = tenon.full [%size, %size], %value : i64 -> tensor<?x?xi8>
  return %0 : tensor<?x?xi8>
}

// The interpreter has no room for the operands.
// RUN: %if !target=interpreter %{ not %run outer --input i64=4294967296 2>&1 | FileCheck %s --check-prefix=OUTER %}
func.func @outer(%n: index) -> tensor<?x?xi64> {
  %rows = tenon.iota [%n, 1] : tensor<?x1xi64>
  %columns = tenon.iota [%n] : tensor<?xi64>
  // OUTER: 'tenon.add' op has more than 2^48 elements
  %0 = tenon.add %rows, %columns : (tensor<?x1xi64>, tensor<?xi64>) -> tensor<?x?xi64>
  return %0 : tensor<?x?xi64>
}

// RUN: not %run mutate --input 2xi32=1 --input 9xi32=1 2>&1 | FileCheck %s --check-prefix=MUTATE
func.func @mutate(%x: !v, %y: !v) -> (!v {tenon.mutates = 0}) {
  // MUTATE: errors.mlir:[[@LINE+1]]: a result has another shape than the argument
  return %y : !v
}
