// DEFINE: %{schedule} = tensor-opt %s --tenon-to-linalg --tenon-form-kernels
// RUN: %{schedule} --tenon-cpu-schedule="triple=aarch64-linux-gnu cpu=cortex-a53" \
// RUN:   | FileCheck %s --check-prefix=BASE --implicit-check-not=vector.masked --implicit-check-not=arm_neon
// RUN: %{schedule} --tenon-cpu-schedule="triple=aarch64-linux-gnu cpu=neoverse-n1" \
// RUN:   | FileCheck %s --check-prefix=DOT --implicit-check-not=vector.masked
// RUN: %{schedule} --tenon-cpu-schedule="triple=aarch64-linux-gnu cpu=neoverse-v1" \
// RUN:   | FileCheck %s --check-prefix=I8MM --implicit-check-not=vector.masked

// BASE: llvm.aarch64.neon.addp
// DOT: arm_neon.intr.sdot
// I8MM: arm_neon.intr.smmla
func.func @bytes(%x: tensor<?x32xi8>, %w: tensor<32x21xi8>) -> tensor<?x21xi32> {
  %0 = tenon.cast %x : tensor<?x32xi8> -> tensor<?x32xi32>
  %1 = tenon.cast %w : tensor<32x21xi8> -> tensor<32x21xi32>
  %2 = tenon.matmul %0, %1 : (tensor<?x32xi32>, tensor<32x21xi32>) -> tensor<?x21xi32>
  return %2 : tensor<?x21xi32>
}
