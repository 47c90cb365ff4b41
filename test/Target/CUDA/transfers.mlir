// A program on both devices makes the transfers that it states, and no others.
// tensor-run adds those of the arguments and results that are on the GPU.
// DEFINE: %{trace} = env TENON_EMULATOR_TRACE=1 tensor-run %s --target cuda-emulated --function
// DEFINE: %{only} = 2>&1 | FileCheck %s --implicit-check-not=upload --implicit-check-not=download --implicit-check-not=launch --implicit-check-not=synchronize --check-prefix

!v = tensor<4xf32>
#cpu = #tenon.device<cpu>
#gpu = #tenon.device<cuda:0>

// RUN: %{trace} there_and_back --input 4xf32=1,2,3,4 %{only}=BACK
// BACK: upload 16
// BACK: launch
// BACK: download 4
// BACK: synchronize
// BACK: 4xf32=-29,-28,-27,-26
func.func @there_and_back(%x: !v {tenon.device = #cpu}) -> !v {
  %squares = tenon.mul %x, %x : (!v, !v) -> !v
  %there = tenon.to_device %squares to <cuda:0> : !v -> !v
  %sum = tenon.sum %there [0] : !v -> tensor<f32>
  %back = tenon.to_device %sum to <cpu> : tensor<f32> -> tensor<f32>
  %0 = tenon.sub %x, %back : (!v, tensor<f32>) -> !v
  return %0 : !v
}

// Indices and 0-d tensors follow by themselves, and a check is waited for once.
// RUN: %{trace} followers --input 4xf32=1,2,3,4 --input 2xi64=3,0 --input f32=2 %{only}=FOLLOW
// FOLLOW: upload 16
// FOLLOW-DAG: upload 16
// FOLLOW-DAG: upload 4
// FOLLOW: launch
// FOLLOW: download 24
// FOLLOW: synchronize
// FOLLOW: download 8
// FOLLOW: synchronize
// FOLLOW: 2xf32=8,2
func.func @followers(%x: !v {tenon.device = #gpu}, %index: tensor<2xi64> {tenon.device = #cpu},
                     %scale: tensor<f32> {tenon.device = #cpu}) -> tensor<2xf32> {
  %picked = tenon.index %x[%index] dims [0] : (!v, tensor<2xi64>) -> tensor<2xf32>
  %0 = tenon.mul %picked, %scale : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// A loop keeps each tensor where it is, loads its constant once, and reuses memory.
// RUN: %{trace} loop --input i64=3 --input 4xf32=1 %{only}=LOOP
// RUN: %{trace} loop --input i64=3 --input 4xf32=1 2>&1 | grep allocate > %t
// RUN: %{trace} loop --input i64=500 --input 4xf32=1 2>&1 | grep allocate | diff %t -
// LOOP: upload 16
// LOOP-DAG: upload 16
// LOOP-DAG: synchronize
// LOOP-COUNT-5: launch
// LOOP: download 16
// LOOP: synchronize
// LOOP: 4xf32=-1,-1,-1,-1
// LOOP: 4xf32=4,7,10,13
func.func @loop(%n: index, %x: !v {tenon.device = #cpu}) -> (!v, !v) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %there = tenon.to_device %x to <cuda:0> : !v -> !v
  %0:2 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x, %b = %there) -> (!v, !v) {
    %steps = tenon.constant on <cuda:0> dense<[1.0, 2.0, 3.0, 4.0]> : !v
    %negated = tenon.neg %a : (!v) -> !v
    %sum = tenon.add %b, %steps : (!v, !v) -> !v
    scf.yield %negated, %sum : !v, !v
  }
  return %0#0, %0#1 : !v, !v
}

// Where paths disagree, the tensor goes on on the GPU.
// RUN: %{trace} merge --input i1=1 --input 4xf32=1 2>&1 | FileCheck %s --check-prefix=MERGE
// RUN: %{trace} merge --input i1=0 --input 4xf32=1 2>&1 | FileCheck %s --check-prefix=MERGE
// MERGE: launch
// MERGE: 4xf32=-1,-1,-1,-1
func.func @merge(%c: i1, %x: !v {tenon.device = #cpu}) -> !v {
  %0 = scf.if %c -> !v {
    %there = tenon.to_device %x to <cuda:0> : !v -> !v
    scf.yield %there : !v
  } else {
    scf.yield %x : !v
  }
  %1 = tenon.neg %0 : (!v) -> !v
  return %1 : !v
}

// RUN: %{trace} write_back --input 4xf32=1 --input 4xf32=5 2>&1 | FileCheck %s --check-prefix=WRITTEN
// WRITTEN: 4xf32=-5,-5,-5,-5
func.func @write_back(%x: !v {tenon.device = #cpu}, %y: !v {tenon.device = #gpu}) -> (!v {tenon.mutates = 0}) {
  %0 = tenon.neg %y : (!v) -> !v
  return %0 : !v
}
