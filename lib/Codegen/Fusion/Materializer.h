#ifndef TENON_LIB_CODEGEN_FUSION_MATERIALIZER_H
#define TENON_LIB_CODEGEN_FUSION_MATERIALIZER_H

#include "StageWriter.h"

#include "tenon/Target/CostModel.h"

namespace tenon::fusion {

/// Where kernels run and their buffers lie.
struct Device {
  /// The name of its target, or null for the host. Each accelerator but the
  /// module's first has its index too, as in "cuda:1".
  mlir::StringAttr name;
  const CostModel *costs = nullptr;

  friend bool operator==(const Device &, const Device &) = default;
};

/// Puts lazy tensors in memory: it chooses their layouts, allocates their
/// buffers, and writes a kernel for each at `host`. Where a method takes a
/// `reason`, that explains the copy if the tensor is in memory already.
class Materializer {
public:
  Materializer(mlir::ImplicitLocOpBuilder &host, ExprPool &pool,
               SizeTable &sizes)
      : host(host), pool(pool), sizes(sizes) {}

  /// Chooses the device of the buffers and kernels that follow.
  void setDevice(Device chosen) { device = chosen; }
  Device getDevice() const { return device; }
  mlir::ImplicitLocOpBuilder &getHost() const { return host; }

  /// A dense tensor that nothing has written yet.
  LazyTensor allocate(mlir::Type element, llvm::ArrayRef<Size> shape,
                      llvm::ArrayRef<int64_t> order = {});
  /// Takes over a dense tensor from another block, which nothing else reads.
  void adopt(const LazyTensor &tensor) {
    available[tensor.value->access.buffer] = product(tensor.sizes);
    adopted.insert(tensor.value->access.buffer);
  }
  bool hasAdopted(const LazyTensor &tensor) const {
    return tensor.value->isView() &&
           adopted.contains(tensor.value->access.buffer);
  }
  /// Writes `tensor` to a view, or to a part of one.
  void store(const LazyTensor &tensor, const Access &target,
             llvm::StringRef reason = {});

  /// In the layout that its loads suggest. A broadcast dimension takes no room.
  LazyTensor materialize(const LazyTensor &tensor);
  /// The same, but a tensor that is widened from 8-bit integers is stored as
  /// those, if the device's matmuls can take that.
  LazyTensor materializeNarrow(const LazyTensor &tensor);
  /// Dense, with dimensions that nest in `order`.
  LazyTensor materializeDense(const LazyTensor &tensor, llvm::StringRef reason,
                              llvm::ArrayRef<int64_t> order = {});
  /// The same, in a buffer that nothing else will hand out or write.
  LazyTensor takeDense(const LazyTensor &tensor, llvm::StringRef reason,
                       llvm::ArrayRef<int64_t> order = {});
  /// The same, always in a new buffer.
  LazyTensor copyDense(const LazyTensor &tensor, llvm::StringRef reason,
                       llvm::ArrayRef<int64_t> order = {});
  /// A copy of a tensor whose loads are on the device `from`.
  LazyTensor transfer(const LazyTensor &tensor, Device from);
  /// Makes a reduction, whose loop order and outputs are yet to be chosen, and
  /// returns a view of each result. If it is a contraction, it is of this
  /// `kind`.
  Exprs reduce(Store store, kernel::Contraction kind);
  /// Makes a scan along the last of the store's dimensions, into the view that
  /// it names.
  void scan(Store store);
  /// The positions that sort `keys` along their last dimension. Only the places
  /// from `begin` up to `end` are defined.
  LazyTensor sort(const LazyTensor &keys, const Size &begin, const Size &end);

private:
  /// Gives `store` new buffers, whose dimensions nest as its loops do, and
  /// returns their views.
  Exprs storeInNewBuffers(Store store);
  const Expr *alignFilter(const LazyTensor &terms, unsigned parallelCount);

  mlir::ImplicitLocOpBuilder &host;
  ExprPool &pool;
  SizeTable &sizes;
  Device device;
  /// The element count of each buffer that `takeDense` may still hand out.
  llvm::DenseMap<mlir::Value, Size> available;
  llvm::DenseSet<mlir::Value> adopted;
};

} // namespace tenon::fusion

#endif // TENON_LIB_CODEGEN_FUSION_MATERIALIZER_H
