// The state of PyTorch's CPU generator, an mt19937. It is the bytes of
// `torch.get_rng_state()`, read as i64.

#ifndef TENON_DIALECT_GENERATOR_H
#define TENON_DIALECT_GENERATOR_H

#include "mlir/IR/BuiltinTypes.h"

namespace tenon::generator {

inline constexpr int64_t kWordCount = 624;

/// The positions of its fields.
inline constexpr int64_t kSeed = 0;
/// The low half is one more than the words that are left. The high half is 1.
inline constexpr int64_t kLeft = 1;
/// How many words have been used.
inline constexpr int64_t kNext = 2;
inline constexpr int64_t kWords = 3;
/// The bits of the second normal number of a pair, an f64, and whether that is
/// still unused.
inline constexpr int64_t kSpareNormal = 628, kHasSpareNormal = 630;
inline constexpr int64_t kSize = 632;

/// `randn` takes its numbers in blocks of this many.
inline constexpr int64_t kNormalBlock = 16;
/// From this range on, an integer takes two words.
inline constexpr int64_t kWideRange = 1 << 28;
/// Eager shuffles a longer list by another algorithm.
inline constexpr int64_t kMaxPermutation = UINT32_MAX / 20 - 1;

inline mlir::RankedTensorType getType(mlir::MLIRContext *context) {
  return mlir::RankedTensorType::get(kSize,
                                     mlir::IntegerType::get(context, 64));
}

} // namespace tenon::generator

#endif // TENON_DIALECT_GENERATOR_H
