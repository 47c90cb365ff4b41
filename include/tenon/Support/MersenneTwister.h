// The formulas of mt19937 (Matsumoto and Nishimura, 1998), on i32 or on vectors
// of them.

#ifndef TENON_SUPPORT_MERSENNETWISTER_H
#define TENON_SUPPORT_MERSENNETWISTER_H

#include "tenon/Support/Term.h"

namespace tenon::twister {

/// Word `i + kBlock` of the sequence follows from the words `i`, `i + 1` and
/// `i + kMiddle`.
inline constexpr int64_t kBlock = 624, kMiddle = 397;

inline Term twist(Term first, Term second, Term middle) {
  Term top = first.likeBits(INT32_MIN);
  Term mixed = (first & top) | (second & !top);
  Term isOdd = (second << 31) >> 31;
  return middle ^ mixed.apply<mlir::arith::ShRUIOp>(1) ^
         (isOdd & first.likeBits(int32_t(0x9908b0df)));
}

/// The output for a word of the sequence.
inline Term temper(Term word) {
  word = word ^ word.apply<mlir::arith::ShRUIOp>(11);
  word = word ^ ((word << 7) & word.likeBits(int32_t(0x9d2c5680)));
  word = word ^ ((word << 15) & word.likeBits(int32_t(0xefc60000)));
  return word ^ word.apply<mlir::arith::ShRUIOp>(18);
}

/// Two outputs as one i64, with the earlier in the high half.
inline Term joinWords(Term first, Term second) {
  mlir::Type wide = mlir::IntegerType::get(first.getType().getContext(), 64);
  return (first.convert<mlir::arith::ExtUIOp>(wide) << 32) |
         second.convert<mlir::arith::ExtUIOp>(wide);
}

/// The bits of such an i64 that make an f64.
inline Term getFraction(Term bits) {
  return bits & bits.likeBits((int64_t(1) << 53) - 1);
}

} // namespace tenon::twister

#endif // TENON_SUPPORT_MERSENNETWISTER_H
