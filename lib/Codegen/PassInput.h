// What the passes on `kernel.region` ops take.

#ifndef TENON_LIB_CODEGEN_PASSINPUT_H
#define TENON_LIB_CODEGEN_PASSINPUT_H

#include "tenon/Codegen/Passes.h"
#include "tenon/Target/CostModel.h"

namespace tenon {

/// The cost model of the target that `on` names, or of the host for none. It
/// emits an error at `op` and gives null if there is no such model.
const CostModel *findCostModel(mlir::Operation *op, mlir::StringAttr on);

/// Fails unless the module is what `--tenon-fuse` leaves.
llvm::LogicalResult requireFused(const mlir::Pass &pass,
                                 mlir::Operation *module);

/// The blocks under `root` that hold `kernel.region` ops.
llvm::SmallVector<mlir::Block *> findKernelBlocks(mlir::Operation *root);

} // namespace tenon

#endif // TENON_LIB_CODEGEN_PASSINPUT_H
