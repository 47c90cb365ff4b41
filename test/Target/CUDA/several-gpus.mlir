// Each tensor stays on the GPU that placement finds. The emulator's GPUs cannot reach each other's
// memory, so a kernel or a buffer on the wrong one fails.
// DEFINE: %{trace} = env TENON_EMULATOR_TRACE=1 tensor-run %s --target cuda-emulated --function

!v = tensor<4xf32>
#one = #tenon.device<cuda:1>
#two = #tenon.device<cuda:2>

// RUN: tensor-opt %s --tenon-to-linalg --tenon-form-kernels=gpu | FileCheck %s --check-prefix=IR
// IR: module attributes {{.*}}tenon.device_index = 1 : i64, tenon.other_devices = array<i64: 2, 3>
// IR-DAG: kernel.transfer {{.*}} from "cuda" :
// IR-DAG: kernel.func {{.*}} on "cuda:2"

// Both streams wait for each other around a copy. GPU 0 is never touched.
// RUN: %{trace} hand_over --input 4xf32=1,2,3,4 2>&1 | FileCheck %s --check-prefix=OVER \
// RUN:   --implicit-check-not='emulator: {{[^o]}}'
// OVER: on cuda:1, launch
// OVER: on cuda:2, wait for cuda:1
// OVER-NEXT: on cuda:2, copy 16 from cuda:1
// OVER-NEXT: on cuda:1, wait for cuda:2
// OVER: on cuda:2, launch
// OVER: 4xf32=11,24,39,56
func.func @hand_over(%x: !v {tenon.device = #one}) -> !v {
  %squares = tenon.mul %x, %x : (!v, !v) -> !v
  %there = tenon.to_device %squares to <cuda:2> : !v -> !v
  %constant = tenon.constant dense<[10.0, 20.0, 30.0, 40.0]> : !v
  %placed = tenon.to_device %constant to <cuda:2> : !v -> !v
  %0 = tenon.add %there, %placed : (!v, !v) -> !v
  return %0 : !v
}

// One tensor goes to two other GPUs, and an argument on the second is updated.
// RUN: %{trace} fan_out --input 4xf32=1,2,3,4 --input 4xf32=5 2>&1 | FileCheck %s --check-prefix=FAN
// FAN-DAG: 4xf32=-1,-2,-3,-4
// FAN-DAG: 4xf32=6,7,8,9
func.func @fan_out(%x: !v {tenon.device = #one}, %y: !v {tenon.device = #two})
    -> (!v, !v {tenon.mutates = 1}) {
  %a = tenon.to_device %x to <cuda:3> : !v -> !v
  %b = tenon.to_device %x to <cuda:2> : !v -> !v
  %0 = tenon.neg %a : (!v) -> !v
  %1 = tenon.add %y, %b : (!v, !v) -> !v
  return %0, %1 : !v, !v
}

// A check fails the call whichever GPU it is on.
// RUN: not %{trace} checks --input 4xf32=1 --input 1xi64=4 2>&1 | FileCheck %s --check-prefix=FAILS
// FAILS: error: {{.*}}out of range
func.func @checks(%x: !v {tenon.device = #two}, %index: tensor<1xi64> {tenon.device = #two})
    -> tensor<1xf32> {
  %0 = tenon.index %x[%index] dims [0] : (!v, tensor<1xi64>) -> tensor<1xf32>
  return %0 : tensor<1xf32>
}

// One function serves callers on two GPUs, and a loop carries a tensor on the second.
// RUN: %{trace} calls --input 4xf32=1,2,3,4 --input 4xf32=5 2>&1 | FileCheck %s --check-prefix=CALLS
// CALLS: 4xf32=2,4,6,8
// CALLS: 4xf32=45,45,45,45
func.func @calls(%x: !v {tenon.device = #one}, %y: !v {tenon.device = #two}) -> (!v, !v) {
  %0 = call @twice(%x) : (!v) -> !v
  %zero = arith.constant 0 : index
  %step = arith.constant 1 : index
  %three = arith.constant 3 : index
  %1 = scf.for %i = %zero to %three step %step iter_args(%sofar = %y) -> !v {
    %next = func.call @twice(%sofar) : (!v) -> !v
    scf.yield %next : !v
  }
  %2 = tenon.add %1, %y : (!v, !v) -> !v
  return %0, %2 : !v, !v
}

func.func private @twice(%x: !v) -> !v {
  %0 = tenon.add %x, %x : (!v, !v) -> !v
  return %0 : !v
}
