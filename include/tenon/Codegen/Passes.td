#ifndef TENON_CODEGEN_PASSES_TD
#define TENON_CODEGEN_PASSES_TD

include "mlir/Pass/PassBase.td"

def FusePass : Pass<"tenon-fuse", "::mlir::ModuleOp"> {
  let summary = "Fuses linalg on tensors into stages on buffers";
  let description = [{
    Takes what `--tenon-to-linalg` leaves. It follows each tensor as a formula over
    strided loads, and stores one only if it is a reduction, an operand of a
    contraction, too costly to compute again, or needed outside the block. Each
    store becomes a `kernel.region` with one stage. An `scf.for` that only updates
    elements of tensors becomes a `kernel.serial`, and `cf.assert` a `tenon.check`.
    It also takes the ops of the `structured` dialect but `scatter`, for a target that
    schedules them.

    A result that is written to an argument is computed in a buffer of its own, and
    copied to the argument after a `kernel.await_checks`.

    With an `accelerator`, what is not placed on `cpu` is `on` that target, and so
    is all of a module that names no other device.
  }];
  let options = [
    Option<"accelerator", "accelerator", "std::string", "", "A target besides the host, such as cuda">
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect",
    "::tenon::TenonDialect", "::tenon::kernel::KernelDialect"
  ];
}

def SplitReductionsPass : Pass<"tenon-split-reductions", "::mlir::ModuleOp"> {
  let summary = "Splits a long reduction with few results, so that each thread has a part";
  let description = [{
    Takes what `--tenon-fuse` leaves, and asks the cost model of each kernel's
    target. One stage reduces equal parts of the outermost reduction loop, a second
    what is left of it, and a third their results. The parts of a contraction are
    contractions.
  }];
}

def HoistFrozenPass : Pass<"tenon-hoist-frozen", "::mlir::ModuleOp"> {
  let summary = "Marks the kernels that read only weights, and their buffers, as `frozen`";
  let description = [{
    Takes kernels of one stage and one output. It works in the entry block of a public function
    that has a `tenon.frozen` argument or a constant that is a resource, and only on
    static sizes. In a module with an accelerator, only its kernels are frozen.
  }];
}

def CheckValueRangesPass : Pass<"tenon-check-value-ranges", "::mlir::ModuleOp"> {
  let summary = "Checks each argument against its `tenon.value_range`, in a frozen kernel";
  let description = [{
    Takes what `--tenon-fuse` leaves. The checks start the function. A module with an
    accelerator relies on no range, and gets none.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::memref::MemRefDialect", "::tenon::TenonDialect",
    "::tenon::kernel::KernelDialect"
  ];
}

def JoinKernelsPass : Pass<"tenon-join-kernels", "::mlir::ModuleOp"> {
  let summary = "Moves each stage into the kernel that produces its input, where it can";
  let description = [{
    Takes kernels of one stage. A stage joins if it and the kernel share some
    parallel loops whose iterations read only what they wrote themselves, and if
    those loops leave enough parallel work. Loops are split and reordered to find
    them. A stage that stays out gets a missed remark in the category `fusion`.
  }];
}

def LocalizeBuffersPass : Pass<"tenon-localize-buffers", "::mlir::ModuleOp"> {
  let summary = "Moves the buffers that only one kernel uses into that kernel";
  let description = [{
    Takes what `--tenon-join-kernels` leaves. If a buffer has one reader, and neither
    that nor its writer has loops besides the shared ones, the two become one stage
    and the buffer goes.
  }];
}

def UpdateInPlacePass : Pass<"tenon-update-in-place", "::mlir::ModuleOp"> {
  let summary = "Lets kernels write a mutated argument itself";
  let description = [{
    Takes `kernel.region` ops. The buffer that is copied to an argument after
    `kernel.await_checks` is replaced by the argument. Its writers move after that
    op, and whatever can fail stays before it. That is not done, and a missed remark
    in the category `in-place` says why, if:

    - the buffer has another layout than the argument;
    - a run-time check depends on the new value, or is in a kernel that writes it;
    - the old value is read after the first write, other than element by element
      where it is overwritten;
    - control flow, a call or the host uses either.
  }];
}

def OutlineKernelsPass : Pass<"tenon-outline-kernels", "::mlir::ModuleOp"> {
  let summary = "Turns each `kernel.region` into a launch of a `kernel.func`";
  let description = [{
    Kernels that are equal but for their locations become one function. Each stage
    that has a `copy_reason` gets a missed remark in the category `copy`.
  }];
  let dependentDialects = ["::tenon::TenonDialect"];
}

def ReportKernelsPass : Pass<"tenon-report-kernels", "::mlir::ModuleOp"> {
  let summary = "Emits a remark for each launch of a kernel, with a note for each op in it";
}

def LabelKernelsPass : Pass<"tenon-label-kernels", "::mlir::ModuleOp"> {
  let summary = "Tells the runtime of each launch, for profilers";
  let description = [{
    Takes what `--tenon-plan-buffers` leaves. Before each launch, it calls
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

    Frozen kernels run only when asked to. A function
    with any gains two arguments: the memory that keeps their results, whose size
    is `tenon.frozen_bytes`, and whether to fill it. `tenon.cached_arguments` lists
    the arguments that those kernels read.
  }];
  let options = [
    Option<"separate", "separate", "bool", "false",
           "Allocate each temporary by itself, so that each gets its own guard pages">
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect", "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect", "::tenon::TenonDialect"
  ];
}

#endif // TENON_CODEGEN_PASSES_TD
