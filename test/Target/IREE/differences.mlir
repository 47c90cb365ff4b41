// What IREE does differently from PyTorch, shown with its own tools alone. When one
// of these fails, IREE has changed, and docs/iree.md and the tests' marks can too.
// RUN: split-file %s %t
// DEFINE: %{compile} = iree-compile --iree-hal-target-device=local \
// DEFINE:   --iree-hal-local-target-device-backends=llvm-cpu --iree-llvmcpu-target-cpu=generic -o %t/module.vmfb
// DEFINE: %{call} = iree-run-module --module=%t/module.vmfb --device=local-task

// RUN: %{compile} %t/math.mlir
// RUN: %{call} --function=double --input=1xf32=1e-39 | FileCheck %s --check-prefix=DENORMALS
// DENORMALS: 1xf32=0{{$}}

// exp(88.72) is 3.393181e38, and IREE's is 1e32 away.
// RUN: %{call} --function=exp_error --input=1xf32=88.72 | FileCheck %s --check-prefix=POLYNOMIALS
// POLYNOMIALS: 1xf32={{-?[1-9][.0-9]*}}E+3{{[12]}}

// The same function without its call compiles in a fraction of this time.
// RUN: not timeout 5 %{compile} %t/recursion.mlir

//--- math.mlir
!v = tensor<1xf32>
func.func @double(%x: !v) -> !v {
  %0 = arith.addf %x, %x : !v
  return %0 : !v
}
func.func @exp_error(%x: !v) -> !v {
  %exact = arith.constant dense<3.3931806e38> : !v
  %0 = math.exp %x : !v
  %1 = arith.subf %0, %exact : !v
  return %1 : !v
}

//--- recursion.mlir
!v = tensor<?xf32>
func.func @main(%n: i32, %x: !v) -> !v {
  %0 = call @negate(%n, %x) : (i32, !v) -> !v
  return %0 : !v
}
func.func private @negate(%n: i32, %x: !v) -> !v {
  %one = arith.constant 1 : i32
  %more = arith.cmpi sge, %n, %one : i32
  %0 = scf.if %more -> !v {
    %fewer = arith.subi %n, %one : i32
    %negated = arith.negf %x : !v
    %deeper = func.call @negate(%fewer, %negated) : (i32, !v) -> !v
    scf.yield %deeper : !v
  } else {
    scf.yield %x : !v
  }
  return %0 : !v
}
