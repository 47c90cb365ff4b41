#ifndef TENON_TARGET_CPU_PASSES_TD
#define TENON_TARGET_CPU_PASSES_TD

include "mlir/Pass/PassBase.td"

def CPUSchedulePass : Pass<"tenon-cpu-schedule", "::mlir::ModuleOp"> {
  let summary = "Tiles and vectorizes kernels";
  let description = [{
    Takes what `--tenon-form-kernels` leaves. A kernel becomes an `scf.forall`
    over tiles of its shared loops, with `vector` code for each stage. Matmuls and
    convolutions call register-tiled microkernels on packed panels, and a frozen
    3x3 convolution takes Winograd's form. A `kernel.serial` stays scalar, with its
    independent outer loops spread over the threads. A `kernel.sort` calls the
    runtime for each row. Kernels on an accelerator are left.
  }];
  let options = [
    Option<"cpu", "cpu", "std::string", [{"host"}], "An LLVM processor name, such as x86-64-v3">,
    Option<"instructions", "instructions", "std::string", "", "The processor that will run the code, if not `cpu`">,
    Option<"triple", "triple", "std::string", "", "The family of both, if not this machine's">,
  ];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect", "::mlir::amx::AMXDialect", "::mlir::arith::ArithDialect",
    "::mlir::arm_neon::ArmNeonDialect",
    "::mlir::math::MathDialect", "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect", "::mlir::x86vector::X86VectorDialect"
  ];
}

def CPUExpandMathPass : Pass<"tenon-cpu-expand-math"> {
  let summary = "Expands the math functions of f32 and f64 into vector arithmetic";
  let description = [{
    The expansions are right on NaN, infinities, signed zeros and denormals. For f32,
    exp, expm1, log, log1p, sin, cos, tanh and erf are computed in f32, and the other
    functions in f64. What is in a `gpu.module` is left.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect"];
}

def CPUToLLVMPass : Pass<"tenon-cpu-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Lowers scheduled code to the LLVM dialect and Tenon's runtime";
  let description = [{
    Parallel loops, allocations and failed checks become calls to the
    runtime. Each public function `f` gets an entry point `tenon_entry_f`, which
    takes its arguments and results as arrays of 64-bit words.
  }];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect", "::mlir::cf::ControlFlowDialect", "::mlir::func::FuncDialect",
    "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect", "::tenon::TenonDialect"
  ];
}

#endif // TENON_TARGET_CPU_PASSES_TD
