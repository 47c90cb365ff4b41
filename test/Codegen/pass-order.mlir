// A pass that is run too early names the one that must come first.
// RUN: not tensor-opt %s --tenon-fuse 2>&1 | FileCheck %s -DPASS=tenon-fuse -DEARLIER=tenon-to-linalg
// RUN: not tensor-opt %s --tenon-convert-to-linalg=keep_structured --tenon-fuse 2>&1 | FileCheck %s -DPASS=tenon-fuse -DEARLIER=tenon-expand-structured
// RUN: not tensor-opt %s --tenon-convert-to-linalg=keep_structured --tenon-expand-structured=keep=attention --tenon-form-kernels=gpu --tenon-cuda-schedule 2>&1 | FileCheck %s -DPASS=tenon-cuda-schedule -DEARLIER=tenon-expand-structured
// RUN: not tensor-opt %s --tenon-to-linalg --tenon-split-reductions 2>&1 | FileCheck %s -DPASS=tenon-split-reductions -DEARLIER=tenon-fuse
// RUN: not tensor-opt %s --tenon-to-linalg --tenon-hoist-frozen 2>&1 | FileCheck %s -DPASS=tenon-hoist-frozen -DEARLIER=tenon-fuse
// RUN: not tensor-opt %s --tenon-to-linalg --tenon-join-kernels 2>&1 | FileCheck %s -DPASS=tenon-join-kernels -DEARLIER=tenon-fuse
// RUN: not tensor-opt %s --tenon-to-linalg --tenon-localize-buffers 2>&1 | FileCheck %s -DPASS=tenon-localize-buffers -DEARLIER=tenon-fuse
// RUN: not tensor-opt %s --tenon-to-linalg --tenon-update-in-place 2>&1 | FileCheck %s -DPASS=tenon-update-in-place -DEARLIER=tenon-fuse
// RUN: not tensor-opt %s --tenon-to-linalg --tenon-outline-kernels 2>&1 | FileCheck %s -DPASS=tenon-outline-kernels -DEARLIER=tenon-fuse
// RUN: not tensor-opt %s --tenon-to-linalg --tenon-cuda-schedule 2>&1 | FileCheck %s -DPASS=tenon-cuda-schedule -DEARLIER=tenon-fuse
// RUN: not tensor-opt %s --tenon-to-linalg --tenon-fuse --tenon-cpu-schedule 2>&1 | FileCheck %s -DPASS=tenon-cpu-schedule -DEARLIER=tenon-outline-kernels
// RUN: not tensor-opt %s --tenon-to-linalg --tenon-fuse --tenon-plan-buffers 2>&1 | FileCheck %s -DPASS=tenon-plan-buffers -DEARLIER=tenon-outline-kernels
// RUN: not tensor-opt %s --tenon-to-linalg --tenon-fuse --tenon-label-kernels 2>&1 | FileCheck %s -DPASS=tenon-label-kernels -DEARLIER=tenon-outline-kernels
// RUN: not tensor-opt %s --tenon-to-linalg --tenon-fuse --tenon-report-kernels 2>&1 | FileCheck %s -DPASS=tenon-report-kernels -DEARLIER=tenon-outline-kernels
// RUN: not tensor-opt %s --tenon-to-linalg --tenon-form-kernels --tenon-cpu-to-llvm 2>&1 | FileCheck %s -DPASS=tenon-cpu-to-llvm -DEARLIER=tenon-cpu-schedule
// RUN: not tensor-opt %s --tenon-to-linalg --tenon-form-kernels=gpu --tenon-cuda-schedule --tenon-cpu-to-llvm 2>&1 | FileCheck %s -DPASS=tenon-cpu-to-llvm -DEARLIER=tenon-cuda-embed

// CHECK: error: --[[PASS]] does not take this '{{.*}}' op; run --[[EARLIER]] first
func.func @main(%x: tensor<8xi64>) -> tensor<8xi64> {
  %0 = tenon.argsort %x dim 0 : tensor<8xi64>
  %1 = tenon.scatter %x, %x, %0 dim 0 : (tensor<8xi64>, tensor<8xi64>, tensor<8xi64>) -> tensor<8xi64>
  return %1 : tensor<8xi64>
}

!rows = tensor<16x8xf32>
func.func @attend(%x: !rows) -> !rows {
  %0 = tenon.attention %x, %x, %x : (!rows, !rows, !rows) -> !rows
  return %0 : !rows
}
