// The product of two tiles in shared memory, summed in the block's registers.

#ifndef TENON_LIB_TARGET_CUDA_TILEMATMUL_H
#define TENON_LIB_TARGET_CUDA_TILEMATMUL_H

#include "OperandTile.h"

namespace tenon::cuda {

class TileMatmul {
public:
  TileMatmul(Emitter &b, const OperandTile &lhs, const OperandTile &rhs,
             Pipeline pipeline)
      : b(b), lhs(lhs), rhs(rhs), pipeline(pipeline) {}
  TileMatmul(const TileMatmul &) = delete;
  TileMatmul &operator=(const TileMatmul &) = delete;
  virtual ~TileMatmul() = default;

  /// Adds one step along K to this thread's accumulators.
  virtual Values multiply(Index step, mlir::ValueRange accumulators) const = 0;
  /// Writes them to their places in a row-major tile.
  virtual void store(mlir::ValueRange accumulators, const Memory &tile,
                     int64_t pitch) const = 0;

protected:
  Emitter &b;
  const OperandTile &lhs, &rhs;
  Pipeline pipeline;
};

/// A square of threads, each with outer products of its own.
class FmaMatmul : public TileMatmul {
public:
  static constexpr int64_t kSide = 16, kThreads = kSide * kSide;

  using TileMatmul::TileMatmul;
  Values multiply(Index step, mlir::ValueRange accumulators) const override;
  void store(mlir::ValueRange accumulators, const Memory &tile,
             int64_t pitch) const override;

private:
  Index getLine(const OperandTile &tile, int64_t number) const;
  llvm::SmallVector<Values> load(const OperandTile &tile, Index step, Index k,
                                 mlir::Type type) const;
};

/// Four warps on tensor cores, for f16, bf16, and f32 as TF32. They are two by
/// two, or side by side if the tile has only one fragment's rows.
class MmaMatmul : public TileMatmul {
public:
  static constexpr int64_t kThreads = 4 * kWarpSize;

  using TileMatmul::TileMatmul;
  Values multiply(Index step, mlir::ValueRange accumulators) const override;
  void store(mlir::ValueRange accumulators, const Memory &tile,
             int64_t pitch) const override;

private:
  /// How many lines of a tile each warp has, and the first of this warp's.
  int64_t countLines(const OperandTile &tile) const;
  Index getFirstLine(const OperandTile &tile) const;
};

} // namespace tenon::cuda

#endif // TENON_LIB_TARGET_CUDA_TILEMATMUL_H
