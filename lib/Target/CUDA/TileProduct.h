// The product of two tiles in shared memory, summed in the block's registers.

#ifndef TENON_LIB_TARGET_CUDA_TILEPRODUCT_H
#define TENON_LIB_TARGET_CUDA_TILEPRODUCT_H

#include "OperandTile.h"

namespace tenon::cuda {

class TileProduct {
public:
  TileProduct(Emitter &b, const OperandTile &lhs, const OperandTile &rhs,
              Pipeline pipeline)
      : b(b), lhs(lhs), rhs(rhs), pipeline(pipeline) {}
  TileProduct(const TileProduct &) = delete;
  TileProduct &operator=(const TileProduct &) = delete;
  virtual ~TileProduct() = default;

  /// Adds one step of the depth to this thread's totals.
  virtual Values multiply(Index step, mlir::ValueRange totals) const = 0;
  /// Writes them to their places in a row-major tile.
  virtual void store(mlir::ValueRange totals, const Memory &tile,
                     int64_t pitch) const = 0;

protected:
  Emitter &b;
  const OperandTile &lhs, &rhs;
  Pipeline pipeline;
};

/// A square of threads, each with outer products of its own.
class FmaProduct : public TileProduct {
public:
  static constexpr int64_t kSide = 16, kThreads = kSide * kSide;

  using TileProduct::TileProduct;
  Values multiply(Index step, mlir::ValueRange totals) const override;
  void store(mlir::ValueRange totals, const Memory &tile,
             int64_t pitch) const override;

private:
  Index getLine(const OperandTile &tile, int64_t number) const;
  llvm::SmallVector<Values> load(const OperandTile &tile, Index step,
                                 Index depth, mlir::Type type) const;
};

/// Two by two warps on tensor cores, for f16, bf16, and f32 as TF32.
class MmaProduct : public TileProduct {
public:
  static constexpr int64_t kThreads = 4 * kWarpSize;

  using TileProduct::TileProduct;
  Values multiply(Index step, mlir::ValueRange totals) const override;
  void store(mlir::ValueRange totals, const Memory &tile,
             int64_t pitch) const override;

private:
  Index getFirstLine(const OperandTile &tile) const;
  Values loadFragment(const OperandTile &tile, Index step, Index line,
                      int64_t depth) const;
  Values multiplyFragments(mlir::ValueRange left, mlir::ValueRange right,
                           mlir::ValueRange totals) const;
};

} // namespace tenon::cuda

#endif // TENON_LIB_TARGET_CUDA_TILEPRODUCT_H
