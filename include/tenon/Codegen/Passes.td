#ifndef TENON_CODEGEN_PASSES_TD
#define TENON_CODEGEN_PASSES_TD

include "mlir/Pass/PassBase.td"

def FormKernelsPass : Pass<"tenon-form-kernels", "::mlir::ModuleOp"> {
  let summary = "Fuses linalg on tensors into kernels on buffers";
  let description = [{
    Takes linalg on tensors, and leaves functions that allocate flat buffers and
    call kernels. A kernel is a private function marked `kernel.shared_loops = N`.
    Its stages are `linalg.generic` ops on strided views, whose first N loops are
    the same: each iteration of those reads only what it wrote itself. A buffer
    that a kernel allocates never leaves one iteration. Identical kernels are
    one function. Each `cf.assert` becomes a `tenon.check`.

    With `gpu`, what is not placed on `cpu` runs on the GPU, and so does all of a
    module that names no GPU. Those kernels and their buffers are marked
    `kernel.on_gpu`, and a kernel that copies between the two `kernel.transfer`.
  }];
  let options = [Option<"gpu", "gpu", "bool", "false", "Form kernels for a GPU too">];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect",
    "::tenon::TenonDialect"
  ];
}

def ReportKernelsPass : Pass<"tenon-report-kernels", "::mlir::ModuleOp"> {
  let summary = "Emits a remark for each launch of a kernel, with a note for each op in it";
}

def LabelKernelsPass : Pass<"tenon-label-kernels", "::mlir::ModuleOp"> {
  let summary = "Tells the runtime of each launch, for profilers";
  let description = [{
    Takes what `--tenon-plan-buffers` leaves. Before each call of a kernel, it calls
    `tenonEnterKernel` with the kernel's name and the ops that are fused in it.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

def PlanBuffersPass : Pass<"tenon-plan-buffers", "::mlir::ModuleOp"> {
  let summary = "Shares memory between buffers, and frees them";
  let description = [{
    Buffers of static size get offsets in one arena, where those that are never
    live together overlap. The others are freed after their last use, and those
    that pass through control flow when the last reference to them goes.

    Kernels that read only frozen arguments run only when asked to. A function
    with any gains two arguments: the memory that keeps their results, whose size
    is `kernel.frozen_bytes`, and whether to fill it. `kernel.cached_arguments` lists
    the arguments that those kernels read.
  }];
  let options = [
    Option<"separate", "separate", "bool", "false",
           "Allocate each temporary by itself, so that each gets its own guard pages">
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect", "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect"
  ];
}

#endif // TENON_CODEGEN_PASSES_TD
