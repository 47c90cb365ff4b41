// The circular functions and their inverses, in f64.

#include "Expander.h"

#include <numbers>

using namespace mlir;

namespace tenon::cpu {

/// pi / 2 in three parts. Up to `kReach`, multiples of the first two are exact.
static constexpr std::array kRightAngle{0x1.921fb544p+0, 0x1.0b4611a6p-34,
                                        0x1.3198a2e037073p-69};
static constexpr double kReach = 0x1p20;

DoubleExpander::Quadrant DoubleExpander::splitQuadrant(Term x) const {
  Term rounded = mad(x, 2 * std::numbers::inv_pi, x.like(kRounder));
  Term n = rounded - kRounder;
  Pair r = addExactly(mad(n, -kRightAngle[0], x), n * -kRightAngle[1]);
  r = addExactly(r.high, mad(n, -kRightAngle[2], r.low));
  Term square = -(r.high * r.high);
  int count = isForFloat ? 5 : 8;
  Term sineTail = square * sumFactorials(square, 3, 2, count);
  Term cosineTail = square * sumFactorials(square, 4, 2, count - 1);
  if (isForFloat)
    return {mad(r.high, sineTail, r.high),
            mad(square, cosineTail + 0.5, x.like(1)), toBits(rounded)};
  Pair start = addExactly(x.like(1), square * 0.5);
  return {r.high + mad(r.high, sineTail, r.low * start.high),
          start.high + mad(square, cosineTail, mad(-r.high, r.low, start.low)),
          toBits(rounded)};
}

/// sin(x + `shift` pi / 2)
Term DoubleExpander::getSine(const Quadrant &quadrant, int64_t shift) const {
  Term bits = quadrant.bits + double(shift);
  Term value = ((bits << 63) < 0).choose(quadrant.cosine, quadrant.sine);
  return fromBits(toBits(value) ^ ((bits & 2) << 62));
}

Term DoubleExpander::sin(Term x) const {
  return within<math::SinOp>(x, kReach,
                             x.eq(0).choose(x, getSine(splitQuadrant(x), 0)));
}

Term DoubleExpander::cos(Term x) const {
  return within<math::CosOp>(x, kReach, getSine(splitQuadrant(x), 1));
}

Term DoubleExpander::tan(Term x) const {
  auto [sine, cosine, bits] = splitQuadrant(x);
  Term isOdd = (bits << 63) < 0;
  Term ratio = isOdd.choose(-cosine, sine) / isOdd.choose(sine, cosine);
  return within<math::TanOp>(x, kReach, x.eq(0).choose(x, ratio));
}

/// The angle of the point (x, y), or of (-x, y) where `isLeft`. Neither is
/// negative, and their sum is not 0 and overflows only if one is infinite.
///
/// It is a multiple of pi / 4, plus atan(t) with |t| up to tan(pi / 8).
Term DoubleExpander::getAngle(Term y, Term x,
                              std::optional<Term> isLeft) const {
  constexpr double slope = std::numbers::sqrt2 - 1;
  Term isSteep = y * slope > x, isDiagonal = y > x * slope;
  Term t = isSteep.choose(-x, isDiagonal.choose(y - x, y)) /
           isSteep.choose(y, isDiagonal.choose(y + x, x));
  Term eighths = isSteep.choose(2, isDiagonal.choose(1, x.like(0)));
  if (isLeft) {
    t = isLeft->choose(-t, t);
    eighths = isLeft->choose(x.like(4) - eighths, eighths);
  }
  Term square = t * t;
  Term series =
      isForFloat ? evaluate(square, {-0.3333333327759985, 0.199999766884488,
                                     -0.1428412051908025, 0.11070798047285242,
                                     -0.08620459490351734, 0.05037287297290331})
                 : evaluate(square, {-0.3333333333333333, 0.19999999999995294,
                                     -0.14285714284619064, 0.1111111101144776,
                                     -0.09090904423792757, 0.07692179615224388,
                                     -0.06664461217839188, 0.05857713748289811,
                                     -0.050831786822183346, 0.03916622554248302,
                                     -0.019096969406196106});
  Term small = t + mad(t * square, series, eighths * 0x1.1a62633145c07p-55);
  return mad(eighths, std::numbers::pi / 4, small);
}

Term DoubleExpander::atan(Term x) const {
  return getAngle(x.abs(), x.like(1), std::nullopt).apply<math::CopySignOp>(x);
}

Term DoubleExpander::atan2(Term y, Term x) const {
  Term rise = y.abs(), run = x.abs();
  Term areInfinite = rise.eq(kInfinity) & run.eq(kInfinity);
  run = (areInfinite | (rise.eq(0) & run.eq(0))).choose(1, run);
  rise = areInfinite.choose(1, rise);
  if (!isForFloat) {
    // Their sum must not overflow, nor their products with the slope be
    // denormal.
    Term sum = rise + run;
    Term scale = (sum > 0x1p1000)
                     .choose(0.25, (sum < 0x1p-900).choose(0x1p100, x.like(1)));
    rise = rise * scale;
    run = run * scale;
  }
  return getAngle(rise, run, toBits(x) < 0).apply<math::CopySignOp>(y);
}

/// sqrt(1 - x^2), with no cancellation near 1.
static Term getOtherSide(Term x) {
  return ((x.like(1) - x) * (x + 1)).apply<math::SqrtOp>();
}

Term DoubleExpander::asin(Term x) const {
  return getAngle(x.abs(), getOtherSide(x), std::nullopt)
      .apply<math::CopySignOp>(x);
}

Term DoubleExpander::acos(Term x) const {
  return getAngle(getOtherSide(x), x.abs(), x < 0);
}

} // namespace tenon::cpu
