#ifndef TENON_LIB_CODEGEN_FROZEN_H
#define TENON_LIB_CODEGEN_FROZEN_H

#include "tenon/Dialect/Kernel/Ops.h"

namespace tenon {

/// Tells which of a block's buffers keep their contents from call to call.
class FrozenBuffers {
public:
  explicit FrozenBuffers(mlir::Block &block);

  /// Whether `buffer` is frozen, and `kernel` runs on the one device where
  /// results can be kept between calls.
  bool contains(mlir::Value buffer, kernel::RegionOp kernel) const;
  bool canKeepResults(kernel::RegionOp kernel) const {
    return hasWeights && kernel.getDeviceAttr() == device;
  }

private:
  /// The block runs once in each call from outside, and has a frozen argument
  /// or a constant that is stored as a resource.
  bool hasWeights = false;
  mlir::StringAttr device;
};

} // namespace tenon

#endif // TENON_LIB_CODEGEN_FROZEN_H
