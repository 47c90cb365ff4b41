// The ways to run a kernel. Each emits, in the host's code, its launch.

#ifndef TENON_LIB_TARGET_CUDA_SCHEDULES_H
#define TENON_LIB_TARGET_CUDA_SCHEDULES_H

#include "Emitter.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tenon::cuda {

/// Gives each point of the shared loops to a group of threads. It takes any
/// stages.
void emitGroups(Emitter &b, llvm::ArrayRef<Stage> stages, unsigned sharedCount);

/// Whether the first stage is a matmul that fills enough of a tile.
bool suitsTiles(llvm::ArrayRef<Stage> stages, unsigned sharedCount);
/// Gives each block a tile of the matmul and of its epilogue.
void emitContraction(Emitter &b, llvm::ArrayRef<Stage> stages);

/// Whether a `kernel.attention` or a `kernel.attention_grad` has a schedule.
bool suitsTensorCores(mlir::Operation *op, const Chip &chip);
void emitAttention(Emitter &b, kernel::AttentionOp op);
void emitAttentionGrad(Emitter &b, kernel::AttentionGradOp op);
void emitSort(Emitter &b, kernel::SortOp op);
void emitScan(Emitter &b, const Stage &stage);
/// Gives a thread each iteration of the outer loops that need no order.
void emitSerialLoop(Emitter &b, mlir::scf::ForOp loop);

/// Whether all sizes are static, and every index fits in 32 bits.
bool isNarrow(llvm::ArrayRef<Stage> stages);

} // namespace tenon::cuda

#endif // TENON_LIB_TARGET_CUDA_SCHEDULES_H
