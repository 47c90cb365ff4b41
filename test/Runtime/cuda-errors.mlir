// Each failure of the driver is an error that says what was being done.
// RUN: rm -rf %t && mkdir %t
// RUN: c++ -std=c++20 -shared -fPIC -I %S/../../include %S/Inputs/failing-driver.cpp -o %t/libcuda.so.1
// DEFINE: %{call} = not tensor-run %s --target cuda --input 4xf32=1 2>&1 | FileCheck %s
// DEFINE: %{failing} = env LD_LIBRARY_PATH=%t

// RUN: %{failing} FAILS=cuInit STATUS=100 %{call} --check-prefix=NO-DEVICE
// NO-DEVICE: error: the target 'cuda' needs a GPU, and NVIDIA's driver finds none
// RUN: %{failing} FAILS=cuDevicePrimaryCtxRetain STATUS=46 %{call} --check-prefix=CONTEXT
// CONTEXT: error: cannot open cuda:0: it failed (CUDA error 46)
// RUN: %{failing} FAILS=cuMemAlloc_v2 STATUS=2 %{call} --check-prefix=MEMORY
// MEMORY: error: cannot allocate 16 bytes on the GPU: it failed (CUDA error 2)
// RUN: %{failing} FAILS=cuModuleLoadDataEx STATUS=218 %{call} --check-prefix=LOAD
// LOAD: error: cannot load the kernels: it failed (CUDA error 218)
// RUN: %{failing} FAILS=cuLaunchKernel STATUS=701 %{call} --check-prefix=LAUNCH
// LAUNCH: error: cannot launch kernel_0: it failed (CUDA error 701)
// RUN: %{failing} FAILS=cuStreamSynchronize STATUS=700 %{call} --check-prefix=FAULT
// FAULT: error: cannot finish the GPU's work: it failed (CUDA error 700)

// RUN: echo > %t/libcuda.so.1
// RUN: %{failing} %{call} --check-prefix=NO-DRIVER
// NO-DRIVER: error: the target 'cuda' needs NVIDIA's driver: {{.*}}libcuda.so.1

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = tenon.neg %x : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
