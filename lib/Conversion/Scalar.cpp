// Storage and conversion of single elements.

#include "Scalar.h"

using namespace mlir;

namespace tenon {

Type getArithmeticType(Type dtype) {
  return dtype.isInteger(1) ? dtype : getComputeDtype(getStorageType(dtype));
}

bool isUnsigned(Type dtype) {
  return dtype.isUnsignedInteger() || dtype.isInteger(1);
}

Value fromStorage(ImplicitLocOpBuilder &b, Value stored, Type dtype) {
  Type type = getArithmeticType(dtype);
  if (stored.getType() == type)
    return stored;
  Term term(b, stored);
  return type.isInteger(1) ? term.ne(0) : term.convert<arith::ExtFOp>(type);
}

Value toStorage(ImplicitLocOpBuilder &b, Value value, Type dtype) {
  Type type = getStorageType(dtype);
  if (value.getType() == type)
    return value;
  Term term(b, value);
  return term.isFloat() ? term.convert<arith::TruncFOp>(type)
                        : term.convert<arith::ExtUIOp>(type);
}

/// Out of range, `arith.fptosi` is poison, which a bounds check could not
/// catch. This gives what x86 does, and so eager: the least i32 or i64.
static Term truncateToInteger(ImplicitLocOpBuilder &b, Term value,
                              unsigned width) {
  Term result = value.convert<arith::FPToSIOp>(b.getIntegerType(width));
  Term fits = value.abs() < std::ldexp(1, int(width) - 1);
  return fits.choose(result, result.likeBits(llvm::minIntN(width)));
}

/// AArch64 gives the nearest i32 or i64, and 0 for NaN.
static Term saturateToInteger(ImplicitLocOpBuilder &b, Term value,
                              unsigned width) {
  Term result = truncateToInteger(b, value, width);
  Term isLarge = value >= std::ldexp(1, int(width) - 1);
  return value.isNan().choose(
      0, isLarge.choose(result.likeBits(llvm::maxIntN(width)), result));
}

static Value convertReal(ImplicitLocOpBuilder &b, Term value, Type from,
                         Type type) {
  if (value.getType() == type)
    return value;
  unsigned width = type.getIntOrFloatBitWidth();
  if (value.isFloat() && isa<IntegerType>(type))
    value = truncateToInteger(b, value, std::max(width, 32U));
  else if (!value.isFloat() && isa<FloatType>(type))
    return isUnsigned(from) ? value.convert<arith::UIToFPOp>(type)
                            : value.convert<arith::SIToFPOp>(type);

  if (value.getType() == type)
    return value;
  if (width < value.getType().getIntOrFloatBitWidth())
    return value.isFloat() ? value.convert<arith::TruncFOp>(type)
                           : value.convert<arith::TruncIOp>(type);
  if (value.isFloat())
    return value.convert<arith::ExtFOp>(type);
  return isUnsigned(from) ? value.convert<arith::ExtUIOp>(type)
                          : value.convert<arith::ExtSIOp>(type);
}

Parts convertScalar(ImplicitLocOpBuilder &b, const Parts &value, Type from,
                    Type to, bool saturates) {
  Term real(b, value.front());
  if (to.isInteger(1))
    return {value.size() == 1 ? real.ne(0)
                              : real.ne(0) | Term(b, value.back()).ne(0)};
  Type type = getArithmeticType(to);
  // Eager goes through an i64 to a ui8.
  if (saturates && real.isFloat() && isa<IntegerType>(type))
    real = saturateToInteger(b, real,
                             to.isInteger(64) || isUnsigned(to) ? 64 : 32);
  Parts result{convertReal(b, real, from, type)};
  if (isa<ComplexType>(to))
    result.push_back(value.size() == 1
                         ? Value(makeConstant(b, type, 0))
                         : convertReal(b, {b, value.back()}, from, type));
  return result;
}

Value addScalars(ImplicitLocOpBuilder &b, Value lhs, Value rhs) {
  Term x(b, lhs), y(b, rhs);
  return lhs.getType().isInteger(1) ? x | y : x + y;
}

Value mulScalars(ImplicitLocOpBuilder &b, Value lhs, Value rhs) {
  Term x(b, lhs), y(b, rhs);
  return lhs.getType().isInteger(1) ? x & y : x * y;
}

} // namespace tenon
