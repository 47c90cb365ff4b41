// RUN: tensor-opt %s --tenon-convert-to-linalg | FileCheck %s --implicit-check-not=tenon.check
// RUN: tensor-opt %s --tenon-convert-to-linalg=keep_checks | FileCheck %s --check-prefix=KEPT
// RUN: tensor-opt %s --tenon-convert-to-linalg --tenon-form-kernels | FileCheck %s --check-prefix=RESTORED

func.func @main(%x: tensor<4xf32>, %index: tensor<2xi64>) -> tensor<2xf32> {
  // CHECK: cf.assert {{.*}}out of range" {check.kind = "index"}
  // KEPT: tenon.check {{.*}}, "index", {{.*}}out of range" detail "{}, for a dimension of size {}"
  // RESTORED-DAG: tenon.check {{.*}}, "index", {{.*}}out of range"{{$}}
  %0 = tenon.gather %x, %index dim 0 : (tensor<4xf32>, tensor<2xi64>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

func.func @equal_sizes(%x: tensor<2x?xf32>, %y: tensor<?x2xf32>) -> tensor<2x2xf32> {
  // CHECK: cf.assert {{.*}}inner sizes that differ" {check.equates, check.kind = "size"}
  // KEPT: tenon.check {{.*}}inner sizes that differ" detail "{} and {}"({{.*}}) equates
  // RESTORED-DAG: tenon.check {{.*}}inner sizes that differ" detail "{} and {}"({{.*}}) equates
  %0 = tenon.matmul %x, %y : (tensor<2x?xf32>, tensor<?x2xf32>) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}
