// Elementwise ops on complex numbers, as pairs of reals.

#include "Scalar.h"

#include "llvm/ADT/TypeSwitch.h"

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

Parts lowerComplex(ImplicitLocOpBuilder &b, ElementwiseOp op,
                   ArrayRef<Parts> operands) {
  auto read = [&](size_t index) {
    return Complex{{b, operands[index][0]}, {b, operands[index][1]}};
  };
  Complex x = read(0), y = read(std::min<size_t>(operands.size() - 1, 1));
  // Eager multiplies by alpha even when it is 1, so 0 + inf is inf + NaN i.
  auto alpha = [&] { return operands.size() > 2 ? read(2) : x.like(1); };
  auto negate = [](Complex z) { return Complex{-z.re, -z.im}; };
  // clang-format off
  return TypeSwitch<Operation *, Parts>(op)
      .Case([&](AddOp) { return x + alpha() * y; })
      .Case([&](SubOp) { return x + negate(alpha()) * y; })
      .Case([&](MulOp) { return x * y; })
      .Case([&](DivOp) { return x / y; })
      .Case([&](NegOp) { return negate(x); })
      .Case([&](ReciprocalOp) { return x.like(1) / x; })
      .Case([&](ExpOp) { return exponential(x); })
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
