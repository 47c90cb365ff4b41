// What the conversion of scans and scatters shares with the upgrade of their
// loops.

#ifndef TENON_LIB_TARGET_IREE_STRUCTURED_H
#define TENON_LIB_TARGET_IREE_STRUCTURED_H

#include "tenon/Support/Index.h"

namespace tenon::iree {

/// The tensor of what `compute` gives for each point within `sizes`, and for
/// the element of `input` there, if there is an input.
mlir::Value tabulate(
    mlir::ImplicitLocOpBuilder &b, llvm::ArrayRef<Index> sizes,
    mlir::Type element, mlir::Value input,
    llvm::function_ref<mlir::Value(mlir::ValueRange, mlir::Value)> compute);

/// Turns the loops of expanded scans and scatters back into `structured` ops.
/// Only a module that was stored after `--tenon-to-linalg` has such loops.
void upgradeExpandedLoops(mlir::Operation *root);

} // namespace tenon::iree

#endif // TENON_LIB_TARGET_IREE_STRUCTURED_H
