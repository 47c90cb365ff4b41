// Loop nests, and the kernels that they are grouped in.

#ifndef TENON_LIB_CODEGEN_FUSION_NEST_H
#define TENON_LIB_CODEGEN_FUSION_NEST_H

#include "Expr.h"

#include "llvm/ADT/MapVector.h"

namespace tenon::fusion {

/// A tensor as a formula. It is in memory if that is a view.
struct LazyTensor {
  Sizes sizes;
  const Expr *value = nullptr;

  unsigned getRank() const { return sizes.size(); }
};

/// A commutative and associative op, and its identity.
struct Reducer {
  mlir::OperationName name;
  mlir::DictionaryAttr attributes;
  mlir::TypedAttr identity;
};

/// Stores `value` at each point of its parallel loops, or its reduction over
/// the loops after them.
struct Nest {
  mlir::Location loc;
  Sizes sizes;
  unsigned parallelCount = 0;
  const Expr *value = nullptr;
  Access output;
  std::optional<Reducer> reducer;
  bool isContraction = false;

  llvm::ArrayRef<Size> getParallelSizes() const {
    return llvm::ArrayRef(sizes).take_front(parallelCount);
  }
  /// An operand of a contraction.
  const Access &getFactor(unsigned side) const;

  /// Keeps the loops in `order`.
  void reorder(ExprPool &pool, llvm::ArrayRef<int64_t> order);
  /// Makes two loops of one, with `inner` iterations in the second.
  void split(ExprPool &pool, unsigned loop, const Size &inner);
  /// Drops the loops of one iteration, and merges neighbours that every access
  /// walks as one.
  void simplify(ExprPool &pool);

private:
  void updateAccesses(ExprPool &pool,
                      llvm::function_ref<void(Access &)> update);
};

/// Orders `loops` as `strides` nest in memory. Those with no stride stay put.
void sortByStride(llvm::MutableArrayRef<int64_t> loops,
                  llvm::ArrayRef<Size> strides);
/// The strides of the load that says most about the layout of `value`.
Sizes getLeadingStrides(const Expr *value, unsigned rank);

/// An `scf.for` that updates tensors element by element.
struct SerialLoop {
  mlir::Operation *op = nullptr;
  /// The tensors from outside that it reads, and those that it starts from.
  llvm::MapVector<mlir::Value, LazyTensor> inputs;
  llvm::SmallVector<LazyTensor, 2> outputs;
};

/// Nests whose first `sharedCount` loops are the same, or one serial loop.
struct Kernel {
  llvm::SmallVector<Nest, 0> nests;
  unsigned sharedCount = 0;
  SerialLoop serial;
  /// The buffers that never leave an iteration of the shared loops.
  llvm::SmallPtrSet<Buffer *, 4> locals;
  bool isInvariant = false, isOnGpu = false;
  /// Its one nest copies from the other device.
  bool isTransfer = false;
  /// Kernels run in this order.
  size_t position = 0;
  /// Another kernel must run after this one.
  bool hasSuccessor = false;

  llvm::ArrayRef<Size> getSharedSizes() const {
    return llvm::ArrayRef(nests.front().sizes).take_front(sharedCount);
  }
};

/// Adds `nest` to `kernel`, if each iteration of some shared loops would read
/// only what it wrote itself, and if that is likely to pay.
bool tryJoin(ExprPool &pool, Kernel &kernel, Nest nest);

} // namespace tenon::fusion

#endif // TENON_LIB_CODEGEN_FUSION_NEST_H
