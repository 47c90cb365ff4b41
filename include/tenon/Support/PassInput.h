#ifndef TENON_SUPPORT_PASSINPUT_H
#define TENON_SUPPORT_PASSINPUT_H

#include "mlir/Pass/Pass.h"

namespace tenon {

/// Fails with an error at the first op under `root` that `isEarly` accepts: the
/// pass `earlier` must remove it before `pass` can run.
llvm::LogicalResult
requireEarlierPass(const mlir::Pass &pass, mlir::Operation *root,
                   llvm::StringRef earlier,
                   llvm::function_ref<bool(mlir::Operation *)> isEarly);

} // namespace tenon

#endif // TENON_SUPPORT_PASSINPUT_H
