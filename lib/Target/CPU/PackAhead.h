#ifndef TENON_LIB_TARGET_CPU_PACKAHEAD_H
#define TENON_LIB_TARGET_CPU_PACKAHEAD_H

#include "Emitter.h"

namespace tenon::cpu {

/// A kernel that is being scheduled, and the ops that launch it.
struct LaunchedKernel {
  kernel::FuncOp function;
  llvm::SmallVector<kernel::LaunchOp> launches;

  bool isFrozen(mlir::Value buffer) const;

  /// Packs `sources`, which are views of arguments, in a kernel that runs
  /// before this one, and is frozen if they are. `pack` emits its body, and
  /// gets the views and the `sizes` as they are there. Returns a new argument,
  /// which has the `count` packed elements.
  mlir::Value packAhead(Emitter &b, llvm::SmallVector<View> sources,
                        Indices sizes, mlir::Type element, Index count,
                        llvm::function_ref<void(llvm::ArrayRef<View>,
                                                const Indices &, mlir::Value)>
                            pack);
  /// So that what was packed need not outlive its packing.
  void eraseUnusedBuffers();
};

} // namespace tenon::cpu

#endif // TENON_LIB_TARGET_CPU_PACKAHEAD_H
