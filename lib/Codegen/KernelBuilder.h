#ifndef TENON_LIB_CODEGEN_KERNELBUILDER_H
#define TENON_LIB_CODEGEN_KERNELBUILDER_H

#include "Nest.h"

namespace tenon::fusion {

/// Creates a `kernel.region`, and builds inside it. The kernel takes only the
/// symbols of its sizes from the host and multiplies them itself, so that equal
/// sizes are one value and their constant factors stay in view.
class KernelBuilder : public mlir::ImplicitLocOpBuilder {
public:
  KernelBuilder(mlir::ImplicitLocOpBuilder &host, SizeTable &sizes,
                mlir::StringAttr device, unsigned sharedCount = 0);

  kernel::RegionOp getKernel() const { return region; }
  Index get(const Size &size);
  Index locate(const Access &access, llvm::ArrayRef<Index> indices);
  mlir::Value getView(const Access &access);
  /// The regions are clones of those of `nest.op`. With no such op the body has
  /// only its arguments, and the builder is left in it.
  kernel::StageOp addStage(const Nest &nest);
  /// Copies a region of a stage in another kernel to a stage in this one.
  void cloneRegion(mlir::Region &from, mlir::Region &to);

private:
  SizeTable &sizes;
  kernel::RegionOp region;
  std::map<Size, Index> products;
  llvm::SmallVector<std::pair<Access, mlir::Value>, 4> views;
};

/// A buffer of `count` elements, allocated at `host`.
kernel::BufferOp allocateBuffer(mlir::ImplicitLocOpBuilder &host,
                                SizeTable &sizes, mlir::Type element,
                                const Size &count, mlir::StringAttr device);

/// The stage of a kernel that has one, shares all its parallel loops, and has
/// no local buffer. Null for a scan, and for any other kernel.
kernel::StageOp getOnlyStage(kernel::RegionOp kernel);

} // namespace tenon::fusion

#endif // TENON_LIB_CODEGEN_KERNELBUILDER_H
