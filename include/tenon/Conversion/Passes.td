#ifndef TENON_CONVERSION_PASSES_TD
#define TENON_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertToLinalgPass : Pass<"tenon-convert-to-linalg", "::mlir::ModuleOp"> {
  let summary = "Lowers Tenon ops to linalg on tensors";
  let description = [{
    Takes what `--canonicalize`, `--tenon-decompose` and
    `--tenon-explicit-promotion` leave, and leaves upstream dialects only.

    Integers become signless, bool is stored as `i8`, and a complex tensor gains
    a last dimension of size 2; `tenon.dtype` records the original on arguments
    and results. Run-time checks are `cf.assert`, or with `keep_checks` they are
    `tenon.check`, which also reports the size or index that was wrong. One inside
    a kernel is followed by a clamp, so that a target may carry on and report it later.
  }];
  let options = [
    Option<"f64", "f64", "bool", "true", "The target has f64, for the running totals of f32 scans">,
    Option<"keepChecks", "keep_checks", "bool", "false", "Leave run-time checks as `tenon.check`">,
    Option<"deterministic", "deterministic", "bool", "false",
           "Scatters update each element in row-major order, also on a GPU">
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::complex::ComplexDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::math::MathDialect", "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect",
    "::tenon::TenonDialect"
  ];
}

#endif // TENON_CONVERSION_PASSES_TD
