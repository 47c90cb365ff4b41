#ifndef TENON_COMPILER_PASSES_TD
#define TENON_COMPILER_PASSES_TD

include "mlir/Pass/PassBase.td"

def EvaluateFrozenPass : Pass<"tenon-evaluate-frozen", "::mlir::ModuleOp"> {
  let summary = "Runs the frozen kernels that read only constants, and makes constants of their results";
  let description = [{
    Takes what `--tenon-cpu-schedule` leaves. An exported model's weights are then stored
    once, as the kernels read them, and are not packed when it runs.

    The kernels are compiled for `cpu` if this machine can run that, and else for this
    machine. Those that call a microkernel, or have another processor's own instructions, are left.
    All are left if one fails a check, which is then an error of each call.
  }];
  let options = [
    Option<"cpu", "cpu", "std::string", [{"host"}], "An LLVM processor name">,
    Option<"triple", "triple", "std::string", "", "Its family, if not this machine's">,
  ];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect", "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::func::FuncDialect", "::mlir::math::MathDialect", "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect", "::tenon::TenonDialect"
  ];
}

#endif // TENON_COMPILER_PASSES_TD
