#ifndef TENON_LIB_CODEGEN_FUSION_SCHEDULE_H
#define TENON_LIB_CODEGEN_FUSION_SCHEDULE_H

#include "Nest.h"

namespace tenon::fusion {

/// Puts lazy tensors in memory: it chooses their layouts, and groups the nests
/// that write them in kernels.
class Schedule {
public:
  /// `hoists` asks to keep what is invariant in kernels of its own, on the
  /// device that the schedule starts on.
  Schedule(ExprPool &pool, SizeTable &sizes, mlir::Location loc, bool hoists,
           bool onGpu)
      : pool(pool), sizes(sizes), loc(loc), hoists(hoists), hoistsOnGpu(onGpu),
        onGpu(onGpu) {}

  void setLoc(mlir::Location newLoc) { loc = newLoc; }
  /// Chooses the device of the buffers and kernels that follow.
  void setOnGpu(bool value) { onGpu = value; }
  bool isOnGpu() const { return onGpu; }
  /// Whether a buffer of this device may be invariant.
  bool canHoist(bool bufferIsOnGpu) const {
    return hoists && bufferIsOnGpu == hoistsOnGpu;
  }

  /// A dense tensor that nothing has written yet.
  LazyTensor allocate(mlir::Type element, llvm::ArrayRef<Size> shape,
                      llvm::ArrayRef<int64_t> order = {});
  /// Writes `tensor` to a view, or to a part of one.
  void store(const LazyTensor &tensor, const Access &target);

  /// In the layout that its loads suggest. A broadcast dimension takes no room.
  LazyTensor materialize(const LazyTensor &tensor);
  /// Dense, with dimensions that nest in `order`.
  LazyTensor materializeDense(const LazyTensor &tensor,
                              llvm::ArrayRef<int64_t> order = {});
  /// The same, in a buffer that nothing else will hand out or write.
  LazyTensor takeDense(const LazyTensor &tensor,
                       llvm::ArrayRef<int64_t> order = {});
  /// A copy of a tensor whose loads are on the other device.
  LazyTensor transfer(const LazyTensor &tensor);
  /// Reduces all but the first `parallelCount` dimensions.
  LazyTensor reduce(const LazyTensor &tensor, unsigned parallelCount,
                    const Reducer &reducer);
  void addSerialLoop(SerialLoop loop);

  /// Ends the schedule: the kernels that live buffers need, in order.
  std::vector<Kernel> finish();

  Buffer *addBuffer(Buffer buffer) {
    return &buffers.emplace_back(std::move(buffer));
  }

private:
  /// Gives `nest` a new buffer, whose dimensions nest in `order`.
  LazyTensor addTemporary(Nest nest, llvm::ArrayRef<int64_t> order,
                          bool mayHoist = true);
  void add(Nest nest);
  Kernel &addKernel();
  const Expr *alignFilter(const Nest &nest);
  LazyTensor splitReduction(Nest nest, bool alongRows);

  ExprPool &pool;
  SizeTable &sizes;
  mlir::Location loc;
  bool hoists, hoistsOnGpu, onGpu;
  std::deque<Buffer> buffers;
  std::deque<Kernel> kernels;
  size_t nextPosition = 0;
};

/// Drops the nests and kernels that no live buffer needs, and finds the buffers
/// that need not leave their kernel. `kernels` are in order.
void pruneKernels(ExprPool &pool, std::vector<Kernel> &kernels);

} // namespace tenon::fusion

#endif // TENON_LIB_CODEGEN_FUSION_SCHEDULE_H
