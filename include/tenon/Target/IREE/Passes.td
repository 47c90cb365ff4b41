#ifndef TENON_TARGET_IREE_PASSES_TD
#define TENON_TARGET_IREE_PASSES_TD

include "mlir/Pass/PassBase.td"

def IREEConvertStructuredPass : Pass<"tenon-iree-convert-structured"> {
  let summary = "Turns `structured.scan` and `structured.scatter` into IREE's own ops";
  let description = [{
    IREE would run their expansions on its host, one element at a time. A module that
    was stored after `--tenon-to-linalg` has those expansions, and the pass upgrades
    them to the ops first.
  }];
  let dependentDialects = [
    "::tenon::iree::FlowDialect", "::tenon::iree::LinalgExtDialect", "::tenon::iree::UtilDialect", "::mlir::linalg::LinalgDialect", "::mlir::tensor::TensorDialect"
  ];
}

def IREEHoistChecksPass : Pass<"tenon-iree-hoist-checks", "::mlir::func::FuncOp"> {
  let summary = "Moves the checks in kernels to the host";
  let description = [{
    IREE's kernels cannot fail. Each `cf.assert` in a linalg op becomes a
    reduction of its condition, and a `cf.assert` of that. The checks of an op's
    sizes move ahead of its kernels, which IREE launches as it comes to them.
  }];
  let dependentDialects = [
    "::tenon::iree::FlowDialect", "::tenon::iree::UtilDialect", "::mlir::linalg::LinalgDialect", "::mlir::tensor::TensorDialect"
  ];
}

def IREEPlacePass : Pass<"tenon-iree-place", "::mlir::ModuleOp"> {
  let summary = "Turns devices into IREE's affinities and transfers";
  let description = [{
    A module that names several devices gets an IREE device for each, with `_` for
    the colon: `@cpu`, `@cuda_0`. One that names a single device gets none, and runs
    wherever it is compiled for.
  }];
  let dependentDialects = ["::tenon::iree::FlowDialect", "::mlir::tensor::TensorDialect"];
}

def IREENumbersPass : Pass<"tenon-iree-numbers", "::mlir::func::FuncOp"> {
  let summary = "Moves the arithmetic on numbers from kernels to the host";
  let description = [{
    A Python float is f64, which IREE's host always has and a device may not.
  }];
  let dependentDialects = ["::tenon::iree::UtilDialect", "::mlir::math::MathDialect"];
}

def IREEKernelsPass : Pass<"tenon-iree-kernels", "::mlir::func::FuncOp"> {
  let summary = "Restates the kernels that IREE would fail on or miscompile";
  let description = [{
    An elementwise kernel gets one result, a window no more input than it reads, and a
    read of an empty tensor a constant. Barriers go around what IREE must not fuse.
  }];
  let options = [
    Option<"spirv", "spirv", "bool", "false",
           "The target is SPIR-V, where fused reductions race or overflow shared memory">,
    Option<"isolateAll", "isolate-all", "bool", "false", "Let IREE fuse no kernel">,
  ];
  let dependentDialects = ["::tenon::iree::FlowDialect", "::tenon::iree::UtilDialect", "::mlir::tensor::TensorDialect"];
}

def IREENumericsPass : Pass<"tenon-iree-numerics", "::mlir::func::FuncOp"> {
  let summary = "Makes up for what IREE computes differently";
  let description = [{
    `pow` gets its special cases, and f64 an accurate `erf`, `expm1` and `log1p`.
    Long sums of f32, and the functions
    whose f32 form in IREE is least accurate, are computed in f64. A function that
    needs f64 checks that IREE has left it that. Each rounding to bf16 is kept.
  }];
  let options = [Option<"f64", "f64", "bool", "true", "The target has f64; if not, what needs it is refused">];
  let dependentDialects = [
    "::tenon::iree::UtilDialect", "::mlir::cf::ControlFlowDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::math::MathDialect", "::mlir::tensor::TensorDialect"
  ];
}

def IREEReshapesPass : Pass<"tenon-iree-reshapes", "::mlir::func::FuncOp"> {
  let summary = "Replaces `tensor.reshape`, whose tensor of sizes IREE may try to compute on the device";
  let dependentDialects = ["::tenon::iree::FlowDialect", "::mlir::tensor::TensorDialect"];
}

def IREEAliasingPass : Pass<"tenon-iree-aliasing", "::mlir::func::FuncOp"> {
  let summary = "Adds barriers where IREE would let tensors share memory that they must not";
  let description = [{
    They go on arguments, on a slice that is written to the tensor that it may come
    from, after a write on the old tensor, and wherever control flow passes tensors on.
  }];
  let dependentDialects = [
    "::tenon::iree::FlowDialect", "::tenon::iree::UtilDialect", "::mlir::cf::ControlFlowDialect", "::mlir::tensor::TensorDialect"
  ];
}

def IREEBoundaryPass : Pass<"tenon-iree-boundary", "::mlir::ModuleOp"> {
  let summary = "Gives public functions IREE's calling convention";
  let description = [{
    Each argument and result becomes a row-major tensor, and a number a 0-d one. A
    result that is written to an argument is returned like any other. No attribute
    of Tenon's is left.
  }];
  let options = [
    Option<"parameters", "parameters", "std::string", "",
           "A .safetensors file to move large constants to, as parameters of the scope 'constants'">,
    Option<"freezes", "freezes", "bool", "false",
           "Make frozen arguments parameters of the scope 'frozen', named by their positions">,
  ];
  let dependentDialects = [
    "::tenon::iree::UtilDialect", "::mlir::cf::ControlFlowDialect", "::mlir::complex::ComplexDialect",
    "::mlir::tensor::TensorDialect", "::tenon::TenonDialect"
  ];
}

#endif // TENON_TARGET_IREE_PASSES_TD
