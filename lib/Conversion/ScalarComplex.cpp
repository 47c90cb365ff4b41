// Elementwise ops on complex numbers, as pairs of reals.

#include "Scalar.h"

#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;

namespace tenon {

static constexpr double kInfinity = std::numeric_limits<double>::infinity();

namespace {
struct Complex {
  Term re, im;

  operator Parts() const { return {re, im}; }
  Complex like(double real) const { return {re.like(real), re.like(0)}; }
  Term isNonzero() const { return re.ne(0) | im.ne(0); }
  Term isInfinite() const {
    return re.abs().eq(kInfinity) | im.abs().eq(kInfinity);
  }
};
} // namespace

static Complex operator+(Complex x, Complex y) {
  return {x.re + y.re, x.im + y.im};
}

static Complex operator-(Complex x) { return {-x.re, -x.im}; }

static Complex operator*(Complex x, double factor) {
  return {x.re * factor, x.im * factor};
}

static Complex operator*(Complex x, Complex y) {
  return {x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
}

/// Smith's method, which scales by the divisor's greater part.
static Complex operator/(Complex x, Complex y) {
  Term wide = y.re.abs() >= y.im.abs();
  Term major = wide.choose(y.re, y.im), minor = wide.choose(y.im, y.re);
  Term ratio = minor / major;
  Term scale = major.like(1) / (major + minor * ratio);
  Term re = wide.choose(x.re + x.im * ratio, x.re * ratio + x.im) * scale;
  Term im = wide.choose(x.im - x.re * ratio, x.im * ratio - x.re) * scale;
  Term regular = y.isNonzero();
  return {regular.choose(re, x.re / y.re.abs()),
          regular.choose(im, x.im / y.im.abs())};
}

static Term magnitude(Complex x) {
  Term major = x.re.abs().apply<arith::MaximumFOp>(x.im.abs());
  Term ratio = x.re.abs().apply<arith::MinimumFOp>(x.im.abs()) / major;
  Term scaled = major * (ratio * ratio + 1).apply<math::SqrtOp>();
  return x.isInfinite().choose(kInfinity, major.eq(0).choose(major, scaled));
}

static Complex exponential(Complex x) {
  Term scale = x.re.apply<math::ExpOp>();
  return {scale * x.im.apply<math::CosOp>(),
          x.im.eq(0).choose(x.im, scale * x.im.apply<math::SinOp>())};
}

static Complex choose(Term condition, Complex x, Complex y) {
  return {condition.choose(x.re, y.re), condition.choose(x.im, y.im)};
}

/// Times i, and over i.
static Complex turnLeft(Complex x) { return {-x.im, x.re}; }
static Complex turnRight(Complex x) { return {x.im, -x.re}; }

static Complex exponentialMinusOne(Complex x) {
  Term half = (x.im * 0.5).apply<math::SinOp>();
  return {x.re.apply<math::ExpM1Op>() * x.im.apply<math::CosOp>() -
              half * half * 2,
          exponential(x).im};
}

static Complex logarithm(Complex x) {
  return {magnitude(x).apply<math::LogOp>(), x.im.apply<math::Atan2Op>(x.re)};
}

static Complex logarithmOfOnePlus(Complex x) {
  Complex plain = logarithm({x.re + 1, x.im});
  Term small = (x.re * (x.re + 2) + x.im * x.im).apply<math::Log1pOp>() * 0.5;
  return {(magnitude(x) < 0.5).choose(small, plain.re), plain.im};
}

/// The part that would cancel is found by a division.
static Complex squareRoot(Complex x) {
  Term major = (magnitude(x) * 0.5 + x.re.abs() * 0.5).apply<math::SqrtOp>();
  Term minor = major.eq(0).choose(0, x.im.abs() / (major * 2));
  minor = x.im.abs().eq(kInfinity).choose(kInfinity, minor);
  Term isRight = x.re >= 0;
  return {isRight.choose(major, minor),
          isRight.choose(minor, major).apply<math::CopySignOp>(x.im)};
}

/// A factor of 0 wins over an infinite one.
static Term scale(Term large, Term factor) {
  return factor.eq(0).choose(factor, large * factor);
}

static Complex hyperbolicSine(Complex x) {
  return {x.re.apply<math::SinhOp>() * x.im.apply<math::CosOp>(),
          scale(x.re.apply<math::CoshOp>(), x.im.apply<math::SinOp>())};
}

static Complex hyperbolicCosine(Complex x) {
  return {x.re.apply<math::CoshOp>() * x.im.apply<math::CosOp>(),
          scale(x.re.apply<math::SinhOp>(), x.im.apply<math::SinOp>())};
}

/// Kahan's formula. Past 22 the real part is 1 in any precision.
static Complex hyperbolicTangent(Complex x) {
  Term tangent = x.im.apply<math::TanOp>(), beta = tangent * tangent + 1;
  Term sine = (x.re.abs() > 22)
                  .choose(x.re.like(22).apply<math::CopySignOp>(x.re), x.re)
                  .apply<math::SinhOp>();
  Term divisor = beta * sine * sine + 1;
  return {beta * (sine * sine + 1).apply<math::SqrtOp>() * sine / divisor,
          tangent / divisor};
}

static Term inverseHyperbolicSine(Term x) {
  Term a = x.abs();
  Term near = (a + a * a / ((a * a + 1).apply<math::SqrtOp>() + 1))
                  .apply<math::Log1pOp>();
  return (a > 1e9)
      .choose(a.apply<math::LogOp>() + std::numbers::ln2, near)
      .apply<math::CopySignOp>(x);
}

/// Kahan's formulas again, which keep the sides of the branch cuts apart.
static Complex inverseSine(Complex x) {
  Complex below = squareRoot({-x.re + 1, -x.im}),
          above = squareRoot({x.re + 1, x.im});
  return {x.re.apply<math::Atan2Op>((below * above).re),
          inverseHyperbolicSine(below.re * above.im - below.im * above.re)};
}

static Complex inverseCosine(Complex x) {
  Complex below = squareRoot({-x.re + 1, -x.im}),
          above = squareRoot({x.re + 1, x.im});
  return {below.re.apply<math::Atan2Op>(above.re) * 2, -inverseSine(x).im};
}

static Complex inverseTangent(Complex x) {
  Complex turned = turnLeft(x);
  return turnRight(logarithmOfOnePlus(turned) + -logarithmOfOnePlus(-turned)) *
         0.5;
}

static Complex power(Complex x, Complex y) {
  Complex result = choose((!x.isNonzero()) & (y.re > 0), x.like(0),
                          exponential(y * logarithm(x)));
  return choose(y.isNonzero(), result, x.like(1));
}

Parts lowerComplex(ImplicitLocOpBuilder &b, ElementwiseOp op,
                   ArrayRef<Parts> operands) {
  auto read = [&](size_t index) {
    return Complex{{b, operands[index][0]}, {b, operands[index][1]}};
  };
  Complex x = read(0), y = read(std::min<size_t>(operands.size() - 1, 1));
  // Eager multiplies by alpha even when it is 1, so 0 + inf is inf + NaN i.
  auto alpha = [&] { return operands.size() > 2 ? read(2) : x.like(1); };
  using namespace std::numbers;
  // clang-format off
  return TypeSwitch<Operation *, Parts>(op)
      .Case([&](AddOp) { return x + alpha() * y; })
      .Case([&](SubOp) { return x + -alpha() * y; })
      .Case([&](MulOp) { return x * y; })
      .Case([&](DivOp) { return x / y; })
      .Case([&](NegOp) { return -x; })
      .Case([&](ReciprocalOp) { return x.like(1) / x; })
      .Case([&](ExpOp) { return exponential(x); })
      .Case([&](Exp2Op) { return exponential(x * ln2); })
      .Case([&](Expm1Op) { return exponentialMinusOne(x); })
      .Case([&](LogOp) { return logarithm(x); })
      .Case([&](Log2Op) { return logarithm(x) * log2e; })
      .Case([&](Log10Op) { return logarithm(x) * log10e; })
      .Case([&](Log1pOp) { return logarithmOfOnePlus(x); })
      .Case([&](PowOp) { return power(x, y); })
      .Case([&](SqrtOp) { return squareRoot(x); })
      .Case([&](RsqrtOp) { return x.like(1) / squareRoot(x); })
      .Case([&](SigmoidOp) { return x.like(1) / (x.like(1) + exponential(-x)); })
      .Case([&](SinOp) { return turnRight(hyperbolicSine(turnLeft(x))); })
      .Case([&](CosOp) { return hyperbolicCosine(turnLeft(x)); })
      .Case([&](TanOp) { return turnRight(hyperbolicTangent(turnLeft(x))); })
      .Case([&](SinhOp) { return hyperbolicSine(x); })
      .Case([&](CoshOp) { return hyperbolicCosine(x); })
      .Case([&](TanhOp) { return hyperbolicTangent(x); })
      .Case([&](AsinOp) { return inverseSine(x); })
      .Case([&](AcosOp) { return inverseCosine(x); })
      .Case([&](AtanOp) { return inverseTangent(x); })
      .Case([&](RealOp) { return Parts{x.re}; })
      .Case([&](ImagOp) { return Parts{x.im}; })
      .Case([&](AbsOp) { return Parts{magnitude(x)}; })
      .Case([&](EqOp) { return Parts{x.re.eq(y.re) & x.im.eq(y.im)}; })
      .Case([&](NeOp) { return Parts{x.re.ne(y.re) | x.im.ne(y.im)}; })
      .Case([&](IsNanOp) { return Parts{x.re.isNan() | x.im.isNan()}; })
      .Case([&](IsInfOp) { return Parts{x.isInfinite()}; })
      .Case([&](LogicalNotOp) { return Parts{!x.isNonzero()}; })
      .Case([&](LogicalAndOp) { return Parts{x.isNonzero() & y.isNonzero()}; })
      .Case([&](LogicalOrOp) { return Parts{x.isNonzero() | y.isNonzero()}; })
      .Case([&](LogicalXorOp) { return Parts{x.isNonzero() ^ y.isNonzero()}; })
      .Default(Parts());
  // clang-format on
}

} // namespace tenon
