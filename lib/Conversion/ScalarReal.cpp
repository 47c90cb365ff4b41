// Elementwise ops on bools, integers and floats.

#include "Scalar.h"

#include "tenon/Dialect/TensorBuilder.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tenon {

namespace {
struct Division {
  Term quotient, remainder;
};

/// Lowers one op. `x` is its first operand and `y` its last.
class RealLowering {
public:
  RealLowering(ImplicitLocOpBuilder &b, Type dtype, ValueRange operands)
      : b(b), dtype(dtype), operands(operands), x(b, operands.front()),
        y(b, operands.back()) {}

  Value lower(Operation *op);

private:
  Term less(Term lhs, Term rhs) const {
    return isUnsigned(dtype) ? lhs.unsignedLess(rhs) : lhs < rhs;
  }
  Term atMost(Term lhs, Term rhs) const {
    return isUnsigned(dtype) ? lhs.unsignedAtMost(rhs) : lhs <= rhs;
  }
  Term isNan(Term value) const {
    return value.isFloat() ? value.isNan() : makeConstant(b, b.getI1Type(), 0);
  }
  /// Of equal operands these keep the first, so relu(-0.0) is -0.0.
  Term maximum(Term lhs, Term rhs) const {
    return (less(lhs, rhs) | isNan(rhs)).choose(rhs, lhs);
  }
  Term minimum(Term lhs, Term rhs) const {
    return (less(rhs, lhs) | isNan(rhs)).choose(rhs, lhs);
  }
  template <typename Op>
  Term rounded() const {
    return x.isFloat() ? x.apply<Op>() : x;
  }

  Division divideTruncating() const;
  Division divideFlooring() const;
  Term power() const;
  Term shift(bool left) const;
  Term philox() const;
  Term clamp(ClampOp op) const;
  Term sign() const;

  ImplicitLocOpBuilder &b;
  Type dtype;
  ValueRange operands;
  Term x, y;
};
} // namespace

Division RealLowering::divideTruncating() const {
  if (x.isFloat())
    return {(x / y).apply<math::TruncOp>(), x % y};
  emitCheck(b, y.ne(0), "divides an integer by zero", {TenonDivisionError});
  if (isUnsigned(dtype)) {
    Term divisor = y.eq(0).choose(1, y);
    return {x.apply<arith::DivUIOp>(divisor), x.apply<arith::RemUIOp>(divisor)};
  }
  // The least integer over -1 wraps, where the instruction would trap.
  Term divisor = (y.eq(0) | y.eq(-1)).choose(1, y);
  return {y.eq(-1).choose(-x, x / divisor), x % divisor};
}

Division RealLowering::divideFlooring() const {
  auto [quotient, remainder] = divideTruncating();
  if (isUnsigned(dtype))
    return {quotient, remainder};
  Term adjust = remainder.ne(0) & ((y < 0) ^ (remainder < 0));
  Term adjusted = adjust.choose(remainder + y, remainder);
  if (!x.isFloat())
    return {adjust.choose(quotient - 1, quotient), adjusted};

  // floor(x / y) is one too many where the quotient rounds up to a whole
  // number.
  Term exact = (x - remainder) / y;
  exact = adjust.choose(exact - 1, exact);
  Term floor = exact.apply<math::FloorOp>();
  floor = (exact - floor > 0.5).choose(floor + 1, floor);
  floor = exact.eq(0).choose(x.like(0).apply<math::CopySignOp>(x / y), floor);
  return {y.eq(0).choose(x / y, floor), adjusted};
}

Term RealLowering::power() const {
  if (x.isFloat())
    return x.apply<math::PowFOp>(y);
  unsigned width = dtype.getIntOrFloatBitWidth();
  if (width == 1)
    return x | !y;
  Term result = x.like(1), square = x;
  for (unsigned bit = 0; bit < width; ++bit) {
    result = ((y >> bit) & 1).ne(0).choose(result * square, result);
    square = square * square;
  }
  if (isUnsigned(dtype))
    return result;
  // Only 1 and -1 have integer reciprocals.
  return ((y < 0) & x.ne(1) & x.ne(-1)).choose(0, result);
}

Term RealLowering::shift(bool left) const {
  unsigned width = dtype.getIntOrFloatBitWidth();
  Term inRange = y.unsignedLess(width);
  Term count = inRange.choose(y, width - 1);
  if (left)
    return inRange.choose(x << count, 0);
  return isUnsigned(dtype) ? inRange.choose(x.apply<arith::ShRUIOp>(count), 0)
                           : x >> count;
}

Term RealLowering::philox() const {
  constexpr int rounds = 10;
  constexpr std::array<int64_t, 2> factors{0xD2511F53, 0xCD9E8D57},
      keySteps{0x9E3779B9, 0xBB67AE85};
  Type word = b.getI32Type(), wide = b.getI64Type();
  auto extend = [&](Term value) {
    if (value.getType() == wide)
      return value;
    return isUnsigned(dtype) ? value.convert<arith::ExtUIOp>(wide)
                             : value.convert<arith::ExtSIOp>(wide);
  };
  auto split = [&](Term value) {
    return std::array{value.convert<arith::TruncIOp>(word),
                      (value >> 32).convert<arith::TruncIOp>(word)};
  };
  auto widen = [&](Term value) { return value.convert<arith::ExtUIOp>(wide); };
  std::array<Term, 2> key = split(extend(x)), low = split(extend(y));
  std::array<Term, 2> high{low[0].like(0), low[0].like(0)};
  for (int round = 0; round < rounds; ++round) {
    auto first = split(widen(low[0]) * factors[0]),
         second = split(widen(high[0]) * factors[1]);
    low = {second[1] ^ low[1] ^ key[0], second[0]};
    high = {first[1] ^ high[1] ^ key[1], first[0]};
    for (auto [part, step] : llvm::zip(key, keySteps))
      part = part + int32_t(step);
  }
  Term bits = widen(low[1]) << 32 | widen(low[0]);
  return x.getType() == wide ? bits
                             : bits.convert<arith::TruncIOp>(x.getType());
}

Term RealLowering::clamp(ClampOp op) const {
  Term result = op.getMin() ? maximum(x, {b, operands[1]}) : x;
  return op.getMax() ? minimum(result, y) : result;
}

Term RealLowering::sign() const {
  if (isUnsigned(dtype))
    return x.ne(0).choose(1, x);
  return (x > 0).choose(1, (x < 0).choose(-1, x.like(0)));
}

Value RealLowering::lower(Operation *op) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  // clang-format off
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](AddOp) { return addScalars(b, x, y); })
      .Case([&](SubOp) { return x - y; })
      .Case([&](MulOp) { return mulScalars(b, x, y); })
      .Case([&](DivOp) { return x / y; })
      .Case([&](FloorDivOp) { return divideFlooring().quotient; })
      .Case([&](TruncDivOp) { return divideTruncating().quotient; })
      .Case([&](RemainderOp) { return divideFlooring().remainder; })
      .Case([&](FmodOp) { return divideTruncating().remainder; })
      .Case([&](PowOp) { return power(); })
      .Case([&](MaximumOp) { return maximum(x, y); })
      .Case([&](MinimumOp) { return minimum(x, y); })
      .Case([&](ClampOp clampOp) { return clamp(clampOp); })
      .Case([&](CopysignOp) { return x.apply<math::CopySignOp>(y); })
      .Case([&](Atan2Op) { return x.apply<math::Atan2Op>(y); })
      .Case([&](NegOp) { return -x; })
      .Case([&](AbsOp) { return x.isFloat() ? x.abs() : less(x, x.like(0)).choose(-x, x); })
      .Case([&](RealOp) { return x; })
      .Case([&](ImagOp) { return x.like(0); })
      .Case([&](SignOp) { return sign(); })
      .Case([&](FloorOp) { return rounded<math::FloorOp>(); })
      .Case([&](CeilOp) { return rounded<math::CeilOp>(); })
      .Case([&](TruncOp) { return rounded<math::TruncOp>(); })
      .Case([&](RoundOp) { return rounded<math::RoundEvenOp>(); })
      .Case([&](ReciprocalOp) { return x.like(1) / x; })
      .Case([&](SqrtOp) { return x.apply<math::SqrtOp>(); })
      .Case([&](RsqrtOp) { return x.like(1) / x.apply<math::SqrtOp>(); })
      .Case([&](ExpOp) { return x.apply<math::ExpOp>(); })
      .Case([&](Exp2Op) { return x.apply<math::Exp2Op>(); })
      .Case([&](Expm1Op) { return x.apply<math::ExpM1Op>(); })
      .Case([&](LogOp) { return x.apply<math::LogOp>(); })
      .Case([&](Log2Op) { return x.apply<math::Log2Op>(); })
      .Case([&](Log10Op) { return x.apply<math::Log10Op>(); })
      .Case([&](Log1pOp) { return x.apply<math::Log1pOp>(); })
      .Case([&](SinOp) { return x.apply<math::SinOp>(); })
      .Case([&](CosOp) { return x.apply<math::CosOp>(); })
      .Case([&](TanOp) { return x.apply<math::TanOp>(); })
      .Case([&](AsinOp) { return x.apply<math::AsinOp>(); })
      .Case([&](AcosOp) { return x.apply<math::AcosOp>(); })
      .Case([&](AtanOp) { return x.apply<math::AtanOp>(); })
      .Case([&](SinhOp) { return x.apply<math::SinhOp>(); })
      .Case([&](CoshOp) { return x.apply<math::CoshOp>(); })
      .Case([&](TanhOp) { return x.apply<math::TanhOp>(); })
      .Case([&](ErfOp) { return x.apply<math::ErfOp>(); })
      .Case([&](SigmoidOp) { return x.like(1) / ((-x).apply<math::ExpOp>() + 1); })
      .Case([&](EqOp) { return x.eq(y); })
      .Case([&](NeOp) { return x.ne(y); })
      .Case([&](LtOp) { return less(x, y); })
      .Case([&](LeOp) { return atMost(x, y); })
      .Case([&](GtOp) { return less(y, x); })
      .Case([&](GeOp) { return atMost(y, x); })
      .Case([&](IsNanOp) { return isNan(x); })
      .Case([&](IsInfOp) { return x.isFloat() ? x.abs().eq(infinity) : isNan(x); })
      .Case([&](LogicalNotOp) { return x.eq(0); })
      .Case([&](LogicalAndOp) { return x.ne(0) & y.ne(0); })
      .Case([&](LogicalOrOp) { return x.ne(0) | y.ne(0); })
      .Case([&](LogicalXorOp) { return x.ne(0) ^ y.ne(0); })
      .Case([&](BitwiseNotOp) { return !x; })
      .Case([&](BitwiseAndOp) { return x & y; })
      .Case([&](BitwiseOrOp) { return x | y; })
      .Case([&](BitwiseXorOp) { return x ^ y; })
      .Case([&](ShiftLeftOp) { return shift(/*left=*/true); })
      .Case([&](ShiftRightOp) { return shift(/*left=*/false); })
      .Case([&](PhiloxOp) { return philox(); })
      .Default(Value());
  // clang-format on
}

Value lowerReal(ImplicitLocOpBuilder &b, ElementwiseOp op,
                ValueRange operands) {
  return RealLowering(b, op.getCommonDtype(), operands).lower(op);
}

} // namespace tenon
