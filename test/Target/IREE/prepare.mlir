// Stock IREE takes each of these, and nothing of Tenon's is left.
// RUN: tensor-opt %s --split-input-file --tenon-to-iree | FileCheck %s --implicit-check-not=" tenon." --implicit-check-not="{tenon." --implicit-check-not="tensor.insert %"
// RUN: tensor-opt %s --split-input-file --tenon-to-iree | iree-opt --split-input-file > /dev/null

// CHECK-LABEL: @numbers(%{{.*}}: tensor<i8>, %{{.*}}: tensor<i64>, %{{.*}}: tensor<2xf64>) -> (tensor<i64>, tensor<2xf64>)
func.func @numbers(%flag: i1, %size: index, %z: complex<f64>) -> (index, complex<f64>) {
  return %size, %z : index, complex<f64>
}

// -----

// The index is checked by a kernel of its own, which the host asks.
// CHECK-LABEL: @scatter
// CHECK: iterator_types = ["reduction"]
// CHECK: tensor.extract
// CHECK: cf.assert {{.*}}index that is out of range
// CHECK: "iree_linalg_ext.scatter"
// CHECK-NEXT: ^bb0
// CHECK-NEXT: arith.addi
!v = tensor<4xi64>
func.func @scatter(%x: !v, %index: !v) -> !v {
  %0 = tenon.scatter %x, %index, %x dim 0 accumulate : (!v, !v, !v) -> !v
  return %0 : !v
}

// -----

// CHECK-LABEL: @scan
// CHECK: "iree_linalg_ext.scan"
// CHECK: dimension = 0
func.func @scan(%x: tensor<?x3xi64>) -> tensor<?x3xi64> {
  %0 = tenon.cumsum %x dim 0 : tensor<?x3xi64> -> tensor<?x3xi64>
  return %0 : tensor<?x3xi64>
}

// -----

// CHECK-LABEL: @devices
// CHECK-SAME: iree.abi.affinity = #hal.device.promise<@cpu>
// CHECK-SAME: iree.abi.affinity = #hal.device.promise<@cuda_1>
// CHECK: arith.negf
// CHECK: "flow.tensor.transfer"{{.*}}#hal.device.promise<@cuda_1>
// CHECK-NOT: flow.tensor.transfer
!v = tensor<?xf32>
func.func @devices(%x: !v {tenon.device = #tenon.device<cpu>}) -> !v {
  %0 = tenon.neg %x : (!v) -> !v
  %1 = tenon.to_device %0 to <cuda:1> : !v -> !v
  %2 = tenon.abs %1 : (!v) -> !v
  return %2 : !v
}
