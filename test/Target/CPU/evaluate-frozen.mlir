// RUN: tensor-opt %s --tenon-to-linalg --tenon-form-kernels --tenon-cpu-schedule=cpu=x86-64 --tenon-evaluate-frozen | FileCheck %s --implicit-check-not=weight

// The packed matrix, whose rows are the columns of the first, takes its place.
// CHECK-LABEL: func.func @constant
// CHECK: memref.get_global @evaluated
// CHECK: kernel.launch
// CHECK-NOT: kernel.launch
func.func @constant(%x: tensor<3x2xf16>) -> tensor<3x4xf16> {
  %0 = tenon.constant dense_resource<weight> : tensor<4x2xf16>
  %1 = tenon.permute %0 [1, 0] : tensor<4x2xf16> -> tensor<2x4xf16>
  %2 = tenon.matmul %x, %1 : (tensor<3x2xf16>, tensor<2x4xf16>) -> tensor<3x4xf16>
  return %2 : tensor<3x4xf16>
}

// CHECK-LABEL: func.func @argument
// CHECK: kernel.launch @{{.*}}_pack
func.func @argument(%x: tensor<3x2xf32>, %w: tensor<2x4xf32> {tenon.frozen}) -> tensor<3x4xf32> {
  %0 = tenon.matmul %x, %w : (tensor<3x2xf32>, tensor<2x4xf32>) -> tensor<3x4xf32>
  return %0 : tensor<3x4xf32>
}

// CHECK: tenon.evaluated: "0x10000000003C013C023C033C0040014002400340"
{-#
  dialect_resources: { builtin: { weight: "0x10000000003C0040013C0140023C0240033C0340" } }
#-}
