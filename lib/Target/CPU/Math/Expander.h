// Math functions as straight-line arithmetic, on scalars or vectors.
// Polynomials are listed from the constant term up. They are minimax or
// Chebyshev fits, unless they are written as Taylor's.

#ifndef TENON_LIB_TARGET_CPU_MATH_EXPANDER_H
#define TENON_LIB_TARGET_CPU_MATH_EXPANDER_H

#include "tenon/Support/Term.h"

#include <limits>

namespace tenon::cpu {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Whether `--tenon-cpu-expand-math` computes this op in f64.
bool isExpandedInF64(mlir::Operation *op);

class Expander {
public:
  explicit Expander(mlir::ImplicitLocOpBuilder &b) : b(b) {}

  /// C's `fmod`, which is exact, in f32 or f64.
  Term remainder(Term x, Term y) const;

protected:
  /// `x * y + z`, fused where the processor can.
  Term mad(Term x, Term y, Term z) const;
  Term mad(Term x, double y, Term z) const { return mad(x, x.like(y), z); }
  Term evaluate(Term x, llvm::ArrayRef<double> coefficients) const;
  Term toBits(Term x) const;
  Term fromBits(Term x) const;
  /// Clamps `x` to at most `most`, and lets NaN through.
  static Term limit(Term x, double most) { return (x > most).choose(most, x); }
  /// `near`, but `Op` of `x` where `x` is beyond `reach`. That op becomes calls
  /// of libm, which run only if some lane needs them.
  template <typename Op>
  Term within(Term x, double reach, Term near) const {
    return replaceRarely(x.abs() > reach, near, [&] { return x.apply<Op>(); });
  }

  mlir::ImplicitLocOpBuilder &b;

private:
  Term replaceRarely(Term condition, Term usual,
                     llvm::function_ref<Term()> rare) const;
};

/// The functions that models spend most time on, computed in f32.
class FloatExpander : public Expander {
public:
  using Expander::Expander;

  Term exp(Term x) const;
  Term expm1(Term x) const;
  Term log(Term x) const;
  Term log1p(Term x) const;
  Term tanh(Term x) const;
  Term erf(Term x) const;
  Term sin(Term x) const;
  Term cos(Term x) const;

private:
  /// 2^n, for a sum with `kRounder`.
  Term getPower(Term rounded) const { return fromBits(toBits(rounded) << 23); }
  Term exp2MinusOne(Term x) const;
  Term wave(Term x, double halfTurns) const;
};

/// All the functions, computed in f64.
class DoubleExpander : public Expander {
public:
  /// If `isForFloat`, the operands are f32 values and the result will be
  /// rounded to f32, so 33 bits will do.
  DoubleExpander(mlir::ImplicitLocOpBuilder &b, bool isForFloat)
      : Expander(b), isForFloat(isForFloat) {}

  Term exp(Term x) const { return scaledExp({x, x.like(0)}, 1); }
  Term exp2(Term x) const;
  Term expm1(Term x) const;
  Term log(Term x) const;
  Term log1p(Term x) const;
  Term log2(Term x) const;
  Term log10(Term x) const;
  Term pow(Term x, Term y) const;
  Term sinh(Term x) const;
  Term cosh(Term x) const;
  Term tanh(Term x) const;
  Term erf(Term x) const;

  Term sin(Term x) const;
  Term cos(Term x) const;
  Term tan(Term x) const;
  Term asin(Term x) const;
  Term acos(Term x) const;
  Term atan(Term x) const;
  Term atan2(Term y, Term x) const;

private:
  /// A number with twice the digits: `high + low`.
  struct Pair {
    Term high, low;
  };
  /// x = n ln 2 + r, and the `power` 2^(n + `bias`).
  struct Exponent {
    Term n, power;
    Pair r;
  };
  /// x = 2^n (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
  struct Logarithm {
    Term n, f;
  };
  /// The sine and the cosine of x less a multiple of pi / 2, and the bits of a
  /// number that ends in that multiple.
  struct Quadrant {
    Term sine, cosine, bits;
  };

  /// Adding this rounds to an integer, and leaves that in the low bits.
  static constexpr double kRounder = 0x1.8p52;

  /// The exact sum, if `x` is 0 or is not the smaller.
  static Pair addExactly(Term x, Term y) {
    Term sum = x + y;
    return {sum, (x - sum) + y};
  }
  Pair multiply(Pair x, Pair y) const;
  /// `count` terms of the series of exp, from `first` on in steps of `step`.
  /// They are divided by the first one's power of x, and `power` is x^`step`.
  Term sumFactorials(Term power, int first, int step, int count) const;

  Exponent splitExponent(Pair x, Term bias) const;
  Term getExpTail(Pair r) const;
  Term scaledExp(Pair x, double scale) const;
  Logarithm splitLogarithm(Term x) const;
  Term sumLogSeries(Term square, int first, int last) const;
  static Term finishLog(Term x, Term result);
  Pair logPrecisely(Term x) const;
  Term logToBase(Term x, double high, double low) const;
  Quadrant splitQuadrant(Term x) const;
  Term getSine(const Quadrant &quadrant, int64_t shift) const;
  Term getAngle(Term y, Term x, std::optional<Term> isLeft) const;

  bool isForFloat;
};

} // namespace tenon::cpu

#endif // TENON_LIB_TARGET_CPU_MATH_EXPANDER_H
