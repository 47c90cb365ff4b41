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
    Option<"f64", "f64", "bool", "true", "The target has f64, for the accumulators of f32 scans">,
    Option<"keepChecks", "keep_checks", "bool", "false", "Leave run-time checks as `tenon.check`">,
    Option<"keepStructured", "keep_structured", "bool", "false",
           "Leave attention, scans, scatters and sorts in the `structured` dialect">,
    Option<"deterministic", "deterministic", "bool", "false",
           "Scatters update each element in row-major order, also on a GPU">,
    Option<"saturate", "saturate", "bool", "false",
           "A float that an integer cannot hold converts as on AArch64, and not as on x86">
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::complex::ComplexDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::math::MathDialect", "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect",
    "::tenon::TenonDialect", "::tenon::structured::StructuredDialect"
  ];
}

def ExpandStructuredPass : Pass<"tenon-expand-structured"> {
  let summary = "Rewrites the ops of the `structured` dialect in upstream's dialects";
  let description = [{
    Takes what `--tenon-convert-to-linalg=keep_structured` leaves. A target keeps
    the ops that it has a schedule for. `attention` and `attention_grad` keep those ops in
    f32 and f64. `narrow_attention` keeps both on 16-bit operands whose E and V are multiples
    of 16, up to 128. Any other `attention_grad` on such operands is widened to f32 first.
    With under 16 queries an op would waste most of a schedule's tile, so only a wide
    `attention_grad` is then kept. `cached_attention` keeps attention on a key-value cache, in any
    of these types: it has other keys than queries, and a mask or under 16 queries.
    A `quantized_matmul` of up to 8 rows is kept only if its weight is frozen or a constant.

    | op | becomes |
    |---|---|
    | `attention` | two matmuls and a softmax in linalg, marked `tenon.causal` if the op is |
    | `attention_grad` | five matmuls and a softmax in linalg |
    | `quantized_matmul` | a matmul in linalg of the dequantized weight, or with up to 8 rows one `linalg.generic` |
    | `factorize`, `triangular_solve` | nothing: they are refused |
    | `fft` | a `linalg.generic` for each radix |
    | `mersenne_twister` | one serial `scf.for` over the sequence, and a `linalg.generic` for the outputs |
    | `scan` | `scf.for` loops, of which the outer ones are `tenon.independent` |
    | `scatter` | `scf.for` loops that are `tenon.independent`, or else `tenon.unordered` unless the op is `ordered` |
    | `argsort` | a bitonic network, with a `linalg.generic` for each step |
  }];
  let options = [ListOption<"keep", "keep", "std::string", "The ops to leave, such as scan,scatter">];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect",
    "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect", "::tenon::TenonDialect",
    "::tenon::structured::StructuredDialect"
  ];
}

#endif // TENON_CONVERSION_PASSES_TD
