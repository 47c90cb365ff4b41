// The loops and the views of a stage, with sizes that passes can compare and
// divide.

#ifndef TENON_LIB_CODEGEN_NEST_H
#define TENON_LIB_CODEGEN_NEST_H

#include "Size.h"

#include "tenon/Dialect/Kernel/Ops.h"

namespace tenon::fusion {

/// `offset + sum(index[i] * strides[i])`: a `kernel.view` or, with no buffer, a
/// `kernel.index`.
struct Access {
  mlir::Value buffer;
  Size offset;
  Sizes strides;

  bool isConstant() const {
    return llvm::all_of(strides, [](const Size &size) { return size.is(0); });
  }
  friend bool operator==(const Access &, const Access &) = default;
};

/// All of a `kernel.stage` but its body, which no change to the loops affects.
struct Nest {
  Sizes sizes;
  unsigned parallelCount = 0;
  llvm::SmallVector<Access, 1> outputs;
  llvm::SmallVector<Access, 2> inputs;
  llvm::SmallVector<Access, 0> indices;
  std::optional<Access> causal;
  std::optional<kernel::Contraction> contraction;
  bool isScan = false;
  /// The stage that it was read from, if it was.
  kernel::StageOp op;

  static Nest read(SizeTable &table, kernel::StageOp op);

  bool isReduction() const { return parallelCount < sizes.size(); }
  llvm::ArrayRef<Size> getParallelSizes() const {
    return llvm::ArrayRef(sizes).take_front(parallelCount);
  }
  llvm::ArrayRef<Size> getReductionSizes() const {
    return llvm::ArrayRef(sizes).drop_front(parallelCount);
  }
  /// Whether `output`, which is one of its own, is all of a `kernel.buffer`.
  bool fillsBuffer(const Access &output, SizeTable &table) const;

  /// Keeps the loops in `order`.
  void reorder(llvm::ArrayRef<int64_t> order);
  /// Makes two loops of one, with `inner` iterations in the second.
  void split(unsigned loop, const Size &inner);
  /// Drops the loops of one iteration, and merges neighbours that every access
  /// walks as one.
  void simplify();

private:
  llvm::SmallVector<Access *> getAccesses();
};

llvm::SmallVector<int64_t> getIdentityOrder(size_t rank);
/// Orders `loops` as `strides` nest in memory. Those with no stride stay put.
void sortByStride(llvm::MutableArrayRef<int64_t> loops,
                  llvm::ArrayRef<Size> strides);
/// The strides of the first of `views` that is broadcast least.
Sizes getLeadingStrides(llvm::ArrayRef<Access> views, unsigned rank);

} // namespace tenon::fusion

#endif // TENON_LIB_CODEGEN_NEST_H
