// RUN: tensor-opt %s --tenon-to-linalg --tenon-fuse --tenon-check-value-ranges | FileCheck %s
// RUN: tensor-run %s --input 3xi8=-8,7,0 --input 1xui8=200 | FileCheck %s --check-prefix=INSIDE
// RUN: not tensor-run %s --input 3xi8=-8,8,0 --input 1xui8=200 2>&1 | FileCheck %s --check-prefix=OUTSIDE

// CHECK: kernel.region frozen
// CHECK: arith.extsi
// CHECK: tenon.check
// CHECK: kernel.region frozen
// CHECK: arith.extui
// INSIDE: 3xi8=8,-7,0
// OUTSIDE: argument 0 has a value outside its tenon.value_range
func.func @main(%w: tensor<3xi8> {tenon.frozen, tenon.value_range = array<i64: -8, 7>},
                %unused: tensor<1xui8> {tenon.frozen, tenon.value_range = array<i64: 100, 255>}) -> tensor<3xi8> {
  %0 = tenon.neg %w : (tensor<3xi8>) -> tensor<3xi8>
  return %0 : tensor<3xi8>
}
