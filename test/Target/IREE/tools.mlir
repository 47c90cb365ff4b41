// A kept module runs in iree-run-module alone, with its weights in a file of their own.
// RUN: rm -rf %t
// RUN: tensor-run %s --function weights --target iree-cpu --keep %t --input 2xi64=1,10 | FileCheck %s --check-prefix=SUMS
// RUN: iree-run-module --module=%t/module.vmfb --parameters=constants=%t/module.constants.safetensors \
// RUN:   --device=local-task --function=weights --input=2xi64=1,10 | FileCheck %s --check-prefix=SUMS
// RUN: not grep dense %t/module.mlir
// SUMS: 2xi64=120{{[, ]}}3760
func.func @weights(%x: tensor<2xi64>) -> tensor<2xi64> {
  %w = tenon.constant dense<[[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15],
                             [16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31]]> : tensor<2x16xi64>
  %column = tenon.reshape %x [2, 1] : tensor<2xi64> -> tensor<2x1xi64>
  %0 = tenon.mul %w, %column : (tensor<2x16xi64>, tensor<2x1xi64>) -> tensor<2x16xi64>
  %1 = tenon.sum %0 [1] : tensor<2x16xi64> -> tensor<2xi64>
  return %1 : tensor<2xi64>
}

// Two devices are two of IREE's.
// RUN: tensor-run %s --function devices --target iree-cpu --keep %t --input 2xf32=1,2 | FileCheck %s --check-prefix=MOVED
// RUN: FileCheck %s --check-prefix=TWO < %t/module_1.mlir
// RUN: not iree-run-module --module=%t/module_1.vmfb --device=local-task --function=devices --input=2xf32=1,2
// MOVED: 2xf32=2,6
// TWO: target-device=cpu=local[0]{{.*}}target-device=cuda_0=local[1]
!v = tensor<2xf32>
func.func @devices(%x: !v {tenon.device = #tenon.device<cpu>}) -> !v {
  %there = tenon.to_device %x to <cuda:0> : !v -> !v
  %squares = tenon.mul %there, %there : (!v, !v) -> !v
  %back = tenon.to_device %squares to <cpu> : !v -> !v
  %0 = tenon.add %x, %back : (!v, !v) -> !v
  return %0 : !v
}

// With IREE's own defaults, f64 is an error and never a wrong number.
// RUN: tensor-run %s --function doubles --target iree-cpu --keep %t --input f64=1.0000000001 | FileCheck %s --check-prefix=EXACT
// RUN: iree-compile %t/module_2.mlir --iree-hal-target-device=local --iree-hal-local-target-device-backends=vmvx -o %t/demoted.vmfb
// RUN: not iree-run-module --module=%t/demoted.vmfb --function=doubles --input=f32=1 2>&1 | FileCheck %s --check-prefix=DEMOTED
// EXACT: f64=-1.0000000001
// DEMOTED: IREE has turned f64 into f32
func.func @doubles(%x: tensor<f64>) -> tensor<f64> {
  %0 = tenon.neg %x : (tensor<f64>) -> tensor<f64>
  return %0 : tensor<f64>
}

// DEFINE: %{fail} = not tensor-run %s --function weights --input 2xi64=1
// RUN: %{fail} --target iree-tpu 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: unknown target 'iree-tpu'; Tenon has {{.*}}iree-vulkan
// RUN: %{fail} --target iree-cpu --iree-tools %t 2>&1 | FileCheck %s --check-prefix=MISSING
// MISSING: needs iree-compile, which is not in {{.*}}pip install 'tenon-mlir[iree]'
// RUN: %{fail} --target iree-metal 2>&1 | FileCheck %s --check-prefix=ABSENT
// ABSENT: the target 'iree-metal' finds no device here
// RUN: %{fail} --target iree-hip --chip nonsense --keep %t 2>&1 | FileCheck %s --check-prefix=FAILURE
// FAILURE: IREE cannot compile the module for 'iree-hip'; {{.*}}module_3.mlir reproduces this
// FAILURE: nonsense
