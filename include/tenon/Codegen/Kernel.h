// Kernels as `--tenon-form-kernels` leaves them, for the targets that schedule
// them.

#ifndef TENON_CODEGEN_KERNEL_H
#define TENON_CODEGEN_KERNEL_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "tenon/Support/Index.h"

namespace tenon {

/// On a function: it is a kernel.
inline constexpr llvm::StringLiteral kKernelAttr = "kernel.launchable";
/// On a kernel made of stages: how many leading loops they share.
inline constexpr llvm::StringLiteral kSharedLoopsAttr = "kernel.shared_loops";
/// On a stage: it is a matrix product, as `getRowLoopCount` describes it.
inline constexpr llvm::StringLiteral kContractionAttr = "kernel.contraction";
/// On a kernel or an allocation: it need be done only when the frozen arguments
/// change. On a kernel's argument: its contents change only then.
inline constexpr llvm::StringLiteral kInvariantAttr = "kernel.invariant";
/// On a function: the size of the memory that keeps its invariant buffers.
inline constexpr llvm::StringLiteral kFrozenBytesAttr = "kernel.frozen_bytes";
/// On a function: the positions of the arguments that those are computed from.
inline constexpr llvm::StringLiteral kCachedArgumentsAttr =
    "kernel.cached_arguments";

/// On a kernel, an allocation or a constant: it runs, or lies, on the GPU.
inline constexpr llvm::StringLiteral kOnGpuAttr = "kernel.on_gpu";
/// On a kernel: its one stage copies dense memory from the other device.
inline constexpr llvm::StringLiteral kTransferAttr = "kernel.transfer";
/// On a public function: the `runtime::Residence` of each argument, and then of
/// each result.
inline constexpr llvm::StringLiteral kResidenceAttr = "kernel.residence";
/// On a module: the index of the GPU that it names.
inline constexpr llvm::StringLiteral kGpuIndexAttr = "kernel.gpu_index";

/// What heuristics take a dynamic size to be.
inline constexpr int64_t kTypicalSize = 64;
/// Of every buffer that Tenon allocates, in bytes.
inline constexpr int64_t kBufferAlignment = 64;

inline bool isShaped(mlir::Value value) {
  return mlir::isa<mlir::ShapedType>(value.getType());
}

/// Buffers are flat, and kernels index them with strides of their own.
mlir::MemRefType getBufferType(mlir::Type element);
int64_t getByteSize(mlir::Type element);

/// Calls a function of the runtime, and declares it first if need be.
mlir::Value callRuntime(mlir::ImplicitLocOpBuilder &b,
                        mlir::SymbolTable &symbols, llvm::StringRef name,
                        mlir::ValueRange operands, mlir::Type result = {});

/// Adds a global with `text` as a C string to the module of `symbols`.
mlir::LLVM::GlobalOp addString(mlir::SymbolTable &symbols, llvm::StringRef name,
                               llvm::StringRef text,
                               mlir::LLVM::Linkage linkage);

/// The host's calls of kernels in `module`, in order.
llvm::SmallVector<mlir::func::CallOp>
findLaunches(mlir::ModuleOp module, const mlir::SymbolTable &symbols);

/// The element of a buffer that each point of a stage's loops touches.
struct View {
  mlir::Value buffer;
  Index offset;
  Indices strides;

  mlir::Type getElementType() const;
  Index locate(llvm::ArrayRef<Index> point) const;
};

/// The strides of dense row-major memory.
Indices getDenseStrides(llvm::ArrayRef<Index> sizes);

/// One loop nest of a kernel. Its parallel loops come first.
struct Stage {
  Indices sizes;
  /// What `linalg.index` gives at the first point.
  Indices origin;
  unsigned parallelCount = 0;
  llvm::SmallVector<View, 4> inputs;
  View output;
  /// Has an argument for each input. A stage with none copies its one input.
  mlir::Block *body = nullptr;
  /// What each point stores or, in a reduction, contributes.
  mlir::Value value;
  /// For a reduction: the binary op, and its identity.
  mlir::Operation *combiner = nullptr;
  mlir::TypedAttr identity;
  bool isContraction = false;

  /// Reads a `linalg.generic` of a kernel.
  static Stage read(mlir::ImplicitLocOpBuilder &b, mlir::linalg::GenericOp op);
  static Stage copy(const Indices &sizes, View from, View to);

  /// The part with `extent` iterations of `loop`, from `begin` on.
  Stage slice(unsigned loop, Index begin, Index extent) const;
  llvm::ArrayRef<Index> getParallelSizes() const {
    return llvm::ArrayRef(sizes).take_front(parallelCount);
  }
  llvm::ArrayRef<Index> getReductionSizes() const {
    return llvm::ArrayRef(sizes).drop_front(parallelCount);
  }
  /// The input that is operand `side` of a contraction.
  unsigned getFactor(unsigned side) const;
};

/// The parallel loops of a contraction are its batch, its rows and its column.
/// The rows are the run before the last loop along which the right operand
/// stays put, and the output is dense in that order.
template <typename Stride>
unsigned getRowLoopCount(llvm::ArrayRef<Stride> rhsParallelStrides) {
  unsigned count = 0;
  for (const Stride &stride : llvm::reverse(rhsParallelStrides.drop_back())) {
    if (!stride.is(0))
      break;
    ++count;
  }
  return count;
}

} // namespace tenon

#endif // TENON_CODEGEN_KERNEL_H
