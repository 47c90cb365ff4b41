// Exponentials, logarithms, and the functions that are made of them, in f64.

#include "Expander.h"

#include <bit>
#include <numbers>

using namespace mlir;

namespace tenon::cpu {

using std::numbers::ln2, std::numbers::log2e;
/// ln 2 in two parts, the first so short that its multiples are exact.
static constexpr double kLn2High = 0x1.62e42ffp-1;
static constexpr double kLn2Low = -0x1.718432a1b0e26p-35;

DoubleExpander::Pair DoubleExpander::multiply(Pair x, Pair y) const {
  Term product = x.high * y.high;
  if (isForFloat)
    return {product, product.like(0)};
  Term error = x.high.apply<math::FmaOp>(y.high, -product);
  return {product, mad(x.high, y.low, mad(x.low, y.high, error))};
}

Term DoubleExpander::sumFactorials(Term power, int first, int step,
                                   int count) const {
  SmallVector<double> coefficients;
  double factorial = 1;
  for (int degree = 1; int(coefficients.size()) < count; factorial *= ++degree)
    if (degree >= first && (degree - first) % step == 0)
      coefficients.push_back(1 / factorial);
  return evaluate(power, coefficients);
}

DoubleExpander::Exponent DoubleExpander::splitExponent(Pair x,
                                                       Term bias) const {
  Term rounder = bias + (kRounder + 1023);
  Term rounded = mad(x.high, log2e, rounder), n = rounded - rounder;
  Term power = fromBits(toBits(rounded) << 52);
  if (isForFloat)
    return {n, power, {mad(n, -ln2, x.high), x.low}};
  return {n, power,
          addExactly(mad(n, -kLn2High, x.high), mad(n, -kLn2Low, x.low))};
}

/// exp(r) - 1 - r.high
Term DoubleExpander::getExpTail(Pair r) const {
  return mad(r.high * r.high, sumFactorials(r.high, 2, 1, 12),
             mad(r.low, r.high, r.low));
}

/// `scale` is a power of two. The error is so far under an ULP that a result
/// that f64 holds exactly is found exactly.
Term DoubleExpander::scaledExp(Pair x, double scale) const {
  if (isForFloat) {
    Term limited = limit((x.high < -200).choose(-200, x.high), 200);
    auto [n, power, r] = splitExponent({limited, x.low}, limited.like(0));
    Term series = mad(r.high, sumFactorials(r.high, 1, 1, 9), n.like(1));
    return scale == 1 ? series * power : series * power * scale;
  }
  // The power is applied in two factors, so that the result overflows or turns
  // denormal in one rounding.
  Term vanishes = x.high < -746, negative = x.high < 0;
  auto [n, power, r] =
      splitExponent({limit(vanishes.choose(0, x.high), 712), x.low},
                    negative.choose(64, x.high.like(-4)));
  Pair start = addExactly(n.like(1), r.high);
  Term series = start.high + (start.low + getExpTail(r));
  return vanishes.choose(
      0, series * power * negative.choose(0x1p-64 * scale, n.like(16 * scale)));
}

Term DoubleExpander::exp2(Term x) const {
  Term limited = limit((x < -1100).choose(-1100, x), 1100);
  return scaledExp(multiply({limited, x.like(0)},
                            {x.like(ln2), x.like((kLn2High - ln2) + kLn2Low)}),
                   1);
}

/// exp(x) - 1 = 2^n (exp(r) - 1) + 2^n - 1, with the power halved until the
/// end.
Term DoubleExpander::expm1(Term x) const {
  auto [n, half, r] = splitExponent(
      {limit((x < -40).choose(-40, x), 710), x.like(0)}, x.like(-1));
  Term tail = getExpTail(r);
  Term large = mad(half, tail, mad(half, r.high, half - 0.5)) * 2;
  return n.eq(0).choose(r.high + tail, large).apply<math::CopySignOp>(x);
}

Term DoubleExpander::cosh(Term x) const {
  Term half = scaledExp({x.abs(), x.like(0)}, 0.5);
  return half + x.like(0.25) / half;
}

Term DoubleExpander::sinh(Term x) const {
  Term a = x.abs(), square = x * x, half = scaledExp({a, x.like(0)}, 0.5);
  Term small =
      mad(a * square, sumFactorials(square, 3, 2, isForFloat ? 6 : 8), a);
  return (a < 1)
      .choose(small, half - x.like(0.25) / half)
      .apply<math::CopySignOp>(x);
}

/// tanh(x) = t / (t + 2), with t = exp(2x) - 1.
Term DoubleExpander::tanh(Term x) const {
  Term t = expm1(limit(x.abs(), 20) * 2);
  return (t / (t + 2)).apply<math::CopySignOp>(x);
}

/// From 1 on, erf(x) = 1 - exp(-x^2) q((x - 3) / (x + 3)). It rounds to 1 at 6.
Term DoubleExpander::erf(Term x) const {
  Term a = limit(x.abs(), 6), square = a * a;
  Term p = evaluate(square, {0.12837916709551256, -0.37612638903183543,
                             0.11283791670945006, -0.02686617064323777,
                             0.0052239776071164225, -0.0008548325975389692,
                             0.00012055294904839707, -1.492473690741966e-05,
                             1.6447424703317362e-06, -1.6208483801871705e-07,
                             1.3720064546777686e-08, -7.795898827002142e-10});
  Term q = evaluate(
      (a - 3) / (a + 3),
      {0.17900115118138996, -0.32623356004303716, 0.24560380171233195,
       -0.15011593650078744, 0.07166583719774874, -0.024392499318273194,
       0.004269136347508256, 0.0007077464443901538, -0.0005970623517093284,
       4.525472635483354e-05, 6.406182073530546e-05, -1.284889451252353e-05,
       -8.008021319412685e-06, 2.023603179641757e-06, 1.2801900862962662e-06});
  return (a < 1)
      .choose(mad(a, p, a), mad(exp(-square), -q, x.like(1)))
      .apply<math::CopySignOp>(x);
}

/// AVX2 has no arithmetic shift of an i64, and no conversion from one.
DoubleExpander::Logarithm DoubleExpander::splitLogarithm(Term x) const {
  constexpr auto sqrtHalf = std::bit_cast<int64_t>(std::numbers::sqrt2 / 2);
  Term bias = x.like(0x1p52 + 1023);
  if (!isForFloat) {
    Term denormal = x < 0x1p-1022;
    x = denormal.choose(x * 0x1p54, x);
    bias = denormal.choose(bias + 54, bias);
  }
  Term bits = toBits(x);
  bits = bits + bits.likeBits(std::bit_cast<int64_t>(1.0) - sqrtHalf);
  Term exponent = bits.apply<arith::ShRUIOp>(52) | toBits(x.like(0x1p52));
  Term mantissa = bits & bits.likeBits((int64_t(1) << 52) - 1);
  return {fromBits(exponent) - bias,
          fromBits(mantissa + bits.likeBits(sqrtHalf)) - 1};
}

/// log(1 + f) = 2 (s + s^3 / 3 + s^5 / 5 + ...), with s = f / (2 + f). These
/// are its terms from s^`first` to s^`last`, divided by the first power.
Term DoubleExpander::sumLogSeries(Term square, int first, int last) const {
  SmallVector<double> coefficients;
  for (int degree = first; degree <= last; degree += 2)
    coefficients.push_back(2.0 / degree);
  return evaluate(square, coefficients);
}

Term DoubleExpander::finishLog(Term x, Term result) {
  result = (x < 0).choose(kNan, (x < kInfinity).choose(result, x));
  return x.eq(0).choose(-kInfinity, result);
}

Term DoubleExpander::log(Term x) const {
  auto [n, f] = splitLogarithm(x);
  Term s = f / (f + 2), square = s * s;
  if (isForFloat)
    return finishLog(x, mad(n, ln2, s * sumLogSeries(square, 1, 13)));
  // With 2s = f - f^2 / 2 + s f^2 / 2, the rounding of s matters little.
  Term half = f * f * 0.5;
  Term rest =
      mad(s, mad(square, sumLogSeries(square, 3, 21), half), n * kLn2Low);
  return finishLog(x, mad(n, kLn2High, f - (half - rest)));
}

/// log(1 + x), and what the rounding of that sum has lost.
Term DoubleExpander::log1p(Term x) const {
  Term sum = x + 1;
  Term lost = ((sum > 0) & (sum < kInfinity)).choose((x - (sum - 1)) / sum, 0);
  return (log(sum) + lost).apply<math::CopySignOp>(x);
}

/// To about 64 bits, which a power of up to 2^1023 needs. The low part is NaN
/// where the high one is not finite.
DoubleExpander::Pair DoubleExpander::logPrecisely(Term x) const {
  if (isForFloat)
    return {log(x), x.like(0)};
  auto [n, f] = splitLogarithm(x);
  Pair divisor = addExactly(f.like(2), f);
  Term reciprocal = f.like(1) / divisor.high, quotient = f * reciprocal;
  Term rest = (-quotient).apply<math::FmaOp>(divisor.high, f);
  Pair s{quotient, mad(-quotient, divisor.low, rest) * reciprocal};
  Pair square = multiply(s, s);
  Pair series = addExactly(f.like(2. / 3),
                           mad(square.high, sumLogSeries(square.high, 5, 25),
                               f.like(0x1.5555555555555p-55)));
  Pair tail = multiply(multiply(square, s), series);
  Pair first = addExactly(n * kLn2High, s.high * 2);
  Pair second = addExactly(first.high, tail.high);
  Pair sum =
      addExactly(second.high, (first.low + second.low) +
                                  mad(n, kLn2Low, mad(s.low, 2, tail.low)));
  return {finishLog(x, sum.high), sum.low};
}

/// `high + low` is the base's logarithm of e. Powers of the base give integers.
Term DoubleExpander::logToBase(Term x, double high, double low) const {
  Pair product = multiply(logPrecisely(x), {x.like(high), x.like(low)});
  return isForFloat ? product.high
                    : product.low.isNan().choose(product.high,
                                                 product.high + product.low);
}

Term DoubleExpander::log2(Term x) const {
  return logToBase(x, log2e, 0x1.777d0ffda0d24p-56);
}

Term DoubleExpander::log10(Term x) const {
  return logToBase(x, std::numbers::log10e, 0x1.95355baaafad3p-57);
}

/// With the special cases of C's `pow`.
Term DoubleExpander::pow(Term x, Term y) const {
  Pair exponent = multiply({y, y.like(0)}, logPrecisely(x.abs()));
  if (!isForFloat)
    exponent.low = (exponent.high.abs() < 1000).choose(exponent.low, 0);
  Term result = scaledExp(exponent, 1);
  auto isInteger = [](Term each) {
    return each.apply<math::TruncOp>().eq(each);
  };
  Term isOdd = isInteger(y) & (!isInteger(y * 0.5));
  result = isOdd.choose(result.apply<math::CopySignOp>(x), result);
  result = ((x < 0) & (x > -kInfinity) & (!isInteger(y))).choose(kNan, result);
  return (y.eq(0) | x.eq(1) | (x.eq(-1) & y.abs().eq(kInfinity)))
      .choose(1, result);
}

} // namespace tenon::cpu
