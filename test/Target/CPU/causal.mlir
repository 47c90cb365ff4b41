// A tile of queries skips the keys after its last one, so its loops over keys have a bound that
// depends on the tile. Without `causal` all bounds are constants.
// DEFINE: %{schedule} = --tenon-to-linalg --tenon-form-kernels --tenon-cpu-schedule=cpu=x86-64-v3 --canonicalize
// RUN: tensor-opt %s %{schedule} | FileCheck %s --check-prefix=SKIPS
// RUN: sed 's/%v causal/%v/' %s | tensor-opt %{schedule} | FileCheck %s --check-prefix=WHOLE

// SKIPS: kernel.func @kernel_0(
// SKIPS: arith.minsi %{{.*}}, %c1024
// WHOLE: kernel.func @kernel_0(
// WHOLE-NOT: arith.minsi %{{.*}}, %c1024
!t = tensor<2x1024x64xf32>
func.func @main(%q: !t, %k: !t, %v: !t) -> !t {
  %0 = tenon.attention %q, %k, %v causal : (!t, !t, !t) -> !t
  return %0 : !t
}
