// A `kernel.stage` as schedules work on it: they cut it in tiles and replace
// its views as they go, and emit code for the parts.

#ifndef TENON_CODEGEN_STAGE_H
#define TENON_CODEGEN_STAGE_H

#include "mlir/IR/IRMapping.h"
#include "tenon/Dialect/Kernel/Ops.h"
#include "tenon/Support/Index.h"

namespace tenon {

/// What heuristics take a dynamic size to be.
inline constexpr int64_t kTypicalSize = 64;
/// Of every buffer that Tenon allocates, in bytes.
inline constexpr int64_t kBufferAlignment = 64;

inline bool isShaped(mlir::Value value) {
  return mlir::isa<mlir::ShapedType>(value.getType());
}

using kernel::getBufferType;
int64_t getByteSize(mlir::Type element);

/// A `kernel.view` or, with no buffer, a `kernel.index`.
struct View {
  mlir::Value buffer;
  Index offset;
  Indices strides;
  /// How a copy to a wider type reads its integers.
  bool isUnsigned = false;

  static View read(mlir::ImplicitLocOpBuilder &b, mlir::Value view);

  mlir::Type getElementType() const;
  Index locate(llvm::ArrayRef<Index> point) const;

  /// The last two dimensions, from `point` in the others on. That may name a
  /// row too.
  View getMatrix(llvm::ArrayRef<Index> point) const;
  /// These take a view of two dimensions.
  View transpose() const {
    return {buffer, offset, {strides[1], strides[0]}, isUnsigned};
  }
  View skipRows(Index count) const {
    return {buffer, locate({count, 0}), strides, isUnsigned};
  }
  View skipColumns(Index count) const {
    return {buffer, locate({0, count}), strides, isUnsigned};
  }
};

/// The strides of dense row-major memory.
Indices getDenseStrides(llvm::ArrayRef<Index> sizes);

/// One loop nest of a kernel. Its parallel loops come first.
struct Stage {
  Indices sizes;
  unsigned parallelCount = 0;
  llvm::SmallVector<View, 4> inputs;
  llvm::SmallVector<View, 1> outputs;
  llvm::SmallVector<View, 0> indices;
  std::optional<View> causal;
  /// Has an argument for each input, and then for each index. A stage with no
  /// body copies its one input.
  mlir::Block *body = nullptr;
  /// For a reduction: the block that merges two lists of accumulators, and the
  /// identity of each accumulator.
  mlir::Block *combiner = nullptr;
  llvm::SmallVector<mlir::TypedAttr, 1> identities;
  std::optional<kernel::Contraction> contraction;
  bool isScan = false;

  static Stage read(mlir::ImplicitLocOpBuilder &b, kernel::StageOp op);
  static Stage copy(const Indices &sizes, View from, View to);

  /// The first output, which is the only one unless the stage is a reduction.
  const View &getOutput() const { return outputs.front(); }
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
  /// The ops that each point executes, for heuristics.
  size_t countOps() const;
};

/// Copies the ops of `block` to `b`, and returns what it yields for
/// `arguments`. `values` replaces what it uses from outside.
llvm::SmallVector<mlir::Value, 4> inlineBlock(mlir::OpBuilder &b,
                                              mlir::Block &block,
                                              mlir::ValueRange arguments,
                                              mlir::IRMapping values = {});

/// How many of a contraction's parallel loops are M, as `kernel.stage` defines
/// it.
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

#endif // TENON_CODEGEN_STAGE_H
