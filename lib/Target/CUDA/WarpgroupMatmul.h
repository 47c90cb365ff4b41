// Hopper's matmul. One warp of a block is the producer: it has the copy engine
// (TMA) fill a ring of swizzled tiles in shared memory. Two warpgroups of 128
// threads consume those, each with `wgmma` for 64 rows. A pair of `mbarrier`s
// says of each slot of the ring that it is full, or empty again.

#ifndef TENON_LIB_TARGET_CUDA_WARPGROUPMATMUL_H
#define TENON_LIB_TARGET_CUDA_WARPGROUPMATMUL_H

#include "OperandTile.h"

namespace tenon::cuda {

class WarpgroupMatmul {
public:
  static constexpr int64_t kRows = 128, kColumns = 256;
  /// The consumers are the first threads of the block.
  static constexpr int64_t kConsumers = 256, kThreads = kConsumers + kWarpSize;

  /// Whether TMA can read `matrix`, whose first strides are those of `batch`.
  static bool canRead(const Matrix &matrix, llvm::ArrayRef<Index> batch);

  /// In the host's code: describes both operands to TMA.
  WarpgroupMatmul(Emitter &b, const Matrix &lhs, const Matrix &rhs,
                  llvm::ArrayRef<Index> batch);
  /// In a kernel that has no shared memory yet: this thread's accumulators of
  /// one tile.
  Values multiply(llvm::ArrayRef<Index> batch, Index firstRow,
                  Index firstColumn);
  /// In a consumer: writes them to their places in a row-major tile.
  void store(mlir::ValueRange accumulators, const Memory &tile, int64_t pitch);

private:
  struct Operand {
    const Matrix &matrix;
    int64_t lines;
    mlir::Value map;
    Memory ring;
  };

  mlir::Value encodeMap(const Matrix &matrix, llvm::ArrayRef<Index> batch);
  /// Waits until the barrier of a step's slot has completed that step's phase.
  void await(const Memory &barriers, Index step);
  void copyTile(const Operand &operand, llvm::ArrayRef<Index> batch,
                Index firstLine, Index step);
  /// The descriptor by which `wgmma` reads 16 elements of K, from `k` on.
  mlir::Value describe(const Operand &operand, Index step, Index line,
                       int64_t k);
  Values multiplyStep(Index step, mlir::ValueRange accumulators);

  Emitter &b;
  Operand lhs, rhs;
  Memory full, empty;
};

} // namespace tenon::cuda

#endif // TENON_LIB_TARGET_CUDA_WARPGROUPMATMUL_H
