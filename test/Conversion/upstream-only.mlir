// Stock mlir-opt, which does not know Tenon, accepts what each family lowers to.
// RUN: tensor-opt %S/../Execution/ops.mlir --tenon-to-linalg | mlir-opt --canonicalize | FileCheck %s
// RUN: tensor-opt %S/../Execution/errors.mlir --tenon-to-linalg | mlir-opt --canonicalize | FileCheck %s

// CHECK: linalg.generic
