// A library for CUDA compiles with no driver, and finds one when it runs.
// RUN: rm -rf %t && mkdir %t
// RUN: tensor-compile %s --target cuda --chip sm_90 -o %t/model.so
// RUN: grep -a -q 'target sm_90' %t/model.so
// RUN: FileCheck %s --check-prefix=HEADER < %t/model.h
// HEADER: arguments[0] is a tensor<4xf32> (GPU)

// DEFINE: %{call} = not tensor-run %t/model.so --input 4xf32=1 2>&1 | FileCheck %s
// RUN: c++ -std=c++20 -shared -fPIC -I %S/../../include %S/../Runtime/Inputs/failing-driver.cpp -o %t/libcuda.so.1
// RUN: env LD_LIBRARY_PATH=%t FAILS=cuLaunchKernel STATUS=701 %{call} --check-prefix=LAUNCH
// LAUNCH: cannot launch kernel_0: it failed (CUDA error 701)
// RUN: echo > %t/libcuda.so.1
// RUN: env LD_LIBRARY_PATH=%t %{call} --check-prefix=NO-DRIVER
// NO-DRIVER: the target 'cuda' needs NVIDIA's driver

func.func @main(%x: tensor<4xf32> {tenon.device = #tenon.device<cuda:0>}) -> tensor<4xf32> {
  %0 = tenon.neg %x : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
