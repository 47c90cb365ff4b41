// RUN: tensor-opt %s --tenon-form-kernels | FileCheck %s
// RUN: sed 's/ equates//' %s | tensor-opt --tenon-form-kernels | FileCheck %s --check-prefix=UNSTATED

// A slice of equal size reads its producer's result whole, so the two stages share a kernel. A check
// that does not state the equality is only a check.

// CHECK-COUNT-1: kernel.launch
// CHECK-NOT: kernel.launch
// UNSTATED-COUNT-2: kernel.launch
func.func @main(%x: tensor<?x64xf32>, %n: index) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %x, %c0 : tensor<?x64xf32>
  %same = arith.cmpi eq, %rows, %n : index
  tenon.check %same, "size", "the rows differ" detail "{} and {}"(%rows, %n) equates
  %empty = tensor.empty(%rows) : tensor<?xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
  %sums = linalg.reduce { arith.addf } ins(%x : tensor<?x64xf32>) outs(%zeros : tensor<?xf32>) dimensions = [1]
  %part = tensor.extract_slice %sums[0] [%n] [1] : tensor<?xf32> to tensor<?xf32>
  %result = linalg.exp ins(%part : tensor<?xf32>) outs(%part : tensor<?xf32>) -> tensor<?xf32>
  return %result : tensor<?xf32>
}
