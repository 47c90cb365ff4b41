#include "Expander.h"

#include <numbers>

using namespace mlir;

namespace tenon::cpu {

using std::numbers::log2e;
/// ln 2 in two parts, the first so short that its multiples are exact.
static constexpr double kFloatLn2High = 0x1.62ep-1;
static constexpr double kFloatLn2Low = std::numbers::ln2 - kFloatLn2High;
/// Adding this rounds to an integer n, and leaves n + 127 in the low bits.
static constexpr double kRounder = 0x1.8p23 + 127;
/// Beyond this, f64 has too few digits to reduce an angle.
static constexpr double kWaveReach = 0x1p24;

/// exp(x) = 2^n exp(r). The power is applied in two factors, so that the result
/// overflows or turns denormal in one rounding.
Term FloatExpander::exp(Term x) const {
  Term negative = toBits(x) < 0;
  Term rounder = negative.choose(kRounder + 32, x.like(kRounder - 2));
  Term limited = limit(x, 89);
  Term rounded = mad(limited, x.like(log2e), rounder);
  Term n = rounded - rounder;
  Term r =
      mad(n, x.like(-kFloatLn2Low), mad(n, x.like(-kFloatLn2High), limited));
  Term series = evaluate(r, {1, 1, 4.9999994e-01, 1.6666521e-01, 4.1668262e-02,
                             8.368673e-03, 1.3820995e-03});
  Term result =
      series * getPower(rounded) * negative.choose(0x1p-32, x.like(4));
  return (x < -104).choose(0, result);
}

/// 2^x - 1, for x between -126 and 127.
Term FloatExpander::exp2MinusOne(Term x) const {
  Term rounded = x + kRounder, power = getPower(rounded);
  Term r = x - (rounded - kRounder);
  Term series = r * evaluate(r, {6.931472e-01, 2.4022649e-01, 5.5503674e-02,
                                 9.618309e-03, 1.3387388e-03, 1.538284e-04});
  return mad(power, series, power - 1);
}

/// exp(x) - 1 = 2^n (exp(r) - 1) + 2^n - 1, with the power halved until the
/// end.
Term FloatExpander::expm1(Term x) const {
  Term limited = limit((x < -20).choose(-20, x), 89);
  Term rounded = mad(limited, x.like(log2e), x.like(kRounder - 1));
  Term n = rounded - (kRounder - 1), half = getPower(rounded);
  Term r =
      mad(n, x.like(-kFloatLn2Low), mad(n, x.like(-kFloatLn2High), limited));
  Term series = mad(r * r,
                    evaluate(r, {1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720,
                                 1. / 5040, 1. / 40320}),
                    r);
  return n.eq(0)
      .choose(series, mad(half, series, half - 0.5) * 2)
      .apply<math::CopySignOp>(x);
}

/// log(1 + x), and what the rounding of that sum has lost.
Term FloatExpander::log1p(Term x) const {
  Term sum = x + 1;
  Term lost = ((sum > 0) & (sum < kInfinity)).choose((x - (sum - 1)) / sum, 0);
  return (log(sum) + lost).apply<math::CopySignOp>(x);
}

/// sin(x + pi halfTurns) = ±sin(r), with |r| <= pi / 2 found in f64.
Term FloatExpander::wave(Term x, double halfTurns) const {
  constexpr double piHigh = 0x1.921fb5p1, piLow = 0x1.110b4611a6263p-25;
  constexpr double rounder = 0x1.8p52;
  Term wide = x.convert<arith::ExtFOp>(b.getF64Type());
  Term rounded = (wide * std::numbers::inv_pi + halfTurns) + rounder;
  Term n = (rounded - rounder) - halfTurns;
  Term r = mad(n, wide.like(-piLow), mad(n, wide.like(-piHigh), wide))
               .convert<arith::TruncFOp>(b.getF32Type());
  Term square = r * r;
  Term series = evaluate(square, {-1. / 6, 1. / 120, -1. / 5040, 1. / 362880,
                                  -1. / 39916800, 1. / 6227020800});
  Term sign = rounded.convert<arith::BitcastOp>(b.getI64Type())
                  .convert<arith::TruncIOp>(b.getI32Type())
              << 31;
  return fromBits(toBits(mad(r * square, series, r)) ^ sign);
}

Term FloatExpander::sin(Term x) const {
  return within<math::SinOp>(x, kWaveReach, x.eq(0).choose(x, wave(x, 0)));
}

Term FloatExpander::cos(Term x) const {
  return within<math::CosOp>(x, kWaveReach, wave(x, 0.5));
}

/// tanh(x) = t / (t + 2), with t = exp(2x) - 1.
Term FloatExpander::tanh(Term x) const {
  Term t = exp2MinusOne(limit(x.abs(), 10) * (2 * log2e));
  return (t / (t + 2)).apply<math::CopySignOp>(x);
}

/// erf(x) = 1 - 2^(x q(x)), where q is smooth enough for one polynomial up to
/// the x at which erf rounds to 1.
Term FloatExpander::erf(Term x) const {
  Term a = limit(x.abs(), 3.93);
  Term q = evaluate(a, {-1.627907e+00, -9.184447e-01, -1.4832157e-01,
                        2.785221e-02, -2.6511136e-04, -1.8281669e-03,
                        5.5735366e-04, -5.9753827e-05});
  return exp2MinusOne(a * q).apply<math::CopySignOp>(x);
}

/// log(x) = n ln 2 + log(1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
Term FloatExpander::log(Term x) const {
  constexpr int32_t sqrtHalfBits = 0x3f3504f3;
  Term denormal = x < 0x1p-126;
  Term bits = toBits(denormal.choose(x * 0x1p23, x));
  Term exponent = (bits - sqrtHalfBits) >> 23;
  Term f = fromBits(bits - (exponent << 23)) - 1;
  Term n = exponent.convert<arith::SIToFPOp>(b.getF32Type()) -
           denormal.choose(23, x.like(0));
  Term series = evaluate(f, {-4.9999988e-01, 3.3333325e-01, -2.500161e-01,
                             2.0002013e-01, -1.660843e-01, 1.4180596e-01,
                             -1.32475e-01, 1.2914729e-01, -7.62317e-02});
  Term small = mad(f * f, series, n * kFloatLn2Low) + f;
  Term result = (x < kInfinity).choose(mad(n, x.like(kFloatLn2High), small), x);
  result = (x < 0).choose(kNan, result);
  return x.eq(0).choose(-kInfinity, result);
}

} // namespace tenon::cpu
