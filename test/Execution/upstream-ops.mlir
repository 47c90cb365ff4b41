// Upstream's elementwise ops on tensors, beside Tenon's.
// UNSUPPORTED: target=interpreter

!v = tensor<?xf32>
// RUN: %run mixed --input 3xf32=-4,1,9 --input 3xf32=1,2,3 | FileCheck %s --check-prefix=MIXED
// MIXED: 3xf32=3,3,6
// MIXED: 3xi1=true,false,false
// MIXED: 3xi32=-4,1,9
// RUN: not %run mixed --input 3xf32=0 --input 2xf32=0 2>&1 | FileCheck %s --check-prefix=SIZES
// SIZES: 'arith.addf' op has operands of different sizes
func.func @mixed(%x: !v, %y: !v) -> (!v, tensor<?xi1>, tensor<?xi32>) {
  %magnitude = tenon.abs %x : !v
  %root = math.sqrt %magnitude : !v
  %sum = arith.addf %root, %y : !v
  %positive = arith.cmpf oeq, %x, %magnitude : !v
  %negative = tenon.logical_not %positive : tensor<?xi1>
  %chosen = arith.select %negative, %magnitude, %sum : tensor<?xi1>, !v
  %least = arith.minimumf %chosen, %sum : !v
  %whole = arith.fptosi %x : !v to tensor<?xi32>
  return %least, %negative, %whole : !v, tensor<?xi1>, tensor<?xi32>
}
