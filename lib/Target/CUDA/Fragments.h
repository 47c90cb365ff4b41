// One `mma.sync` multiplies 16 rows by 8 columns, over 32 bytes of K. A
// lane holds a word of each quarter of 8 lines by 16 bytes: that of line
// `lane / 4`, and word `lane % 4`. It holds the results likewise, in pairs.

#ifndef TENON_LIB_TARGET_CUDA_FRAGMENTS_H
#define TENON_LIB_TARGET_CUDA_FRAGMENTS_H

#include "OperandTile.h"

namespace tenon::cuda {

inline constexpr int64_t kFragmentRows = 16, kFragmentColumns = 8;
/// The results that one lane holds.
inline constexpr int64_t kFragmentResults = 4;

inline int64_t getFragmentK(mlir::Type element) {
  return 2 * kVectorBytes / getByteSize(element);
}

/// The four quarters of 16 lines: both halves of the lines, for each half of
/// K. If `isTransposed`, the tile's lines stand for K, and its K for the lines.
Values loadFragment(Emitter &b, const OperandTile &tile, Index step, Index line,
                    int64_t k, bool isTransposed = false);

/// A word of a fragment, from two f32 that are rounded to a 16-bit `element`.
mlir::Value packWord(Emitter &b, mlir::Type element, mlir::Value low,
                     mlir::Value high);

/// Adds the product of 16 rows and 16 columns to twice `kFragmentResults`
/// accumulators.
void multiplyFragments(Emitter &b, mlir::Type element, mlir::ValueRange rows,
                       mlir::ValueRange columns,
                       llvm::MutableArrayRef<mlir::Value> accumulators);

/// Writes a warp's accumulators, which are row after row of fragments that span
/// `columns`, to a row-major tile from `corner` on.
void storeFragments(Emitter &b, mlir::ValueRange accumulators, int64_t columns,
                    const Memory &tile, int64_t pitch, Index corner);

} // namespace tenon::cuda

#endif // TENON_LIB_TARGET_CUDA_FRAGMENTS_H
