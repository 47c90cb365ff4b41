#include "Element.h"

#include "tenon/Runtime/Layout.h"
#include "llvm/ADT/APFloat.h"

#include <cstring>

using llvm::APFloat;

namespace tenon::interpreter {

static TenonDtype getPartDtype(TenonDtype dtype) {
  return runtime::isComplex(dtype)
             ? TenonDtype(dtype - TenonComplex32 + TenonFloat16)
             : dtype;
}

static const llvm::fltSemantics &getSemantics(TenonDtype narrow) {
  return narrow == TenonFloat16 ? APFloat::IEEEhalf() : APFloat::BFloat();
}

static APFloat narrowTo(TenonDtype narrow, float value) {
  APFloat rounded(value);
  bool isInexact = false;
  rounded.convert(getSemantics(narrow), APFloat::rmNearestTiesToEven,
                  &isInexact);
  return rounded;
}

/// The way to 16 bits leads through f32.
static double roundTo(TenonDtype real, auto value) {
  if (real == TenonFloat64)
    return double(value);
  return real == TenonFloat32 ? float(value)
                              : narrowTo(real, float(value)).convertToDouble();
}

/// Out of range the result is unspecified, and this is what eager gives here.
static int64_t truncateFor(TenonDtype dtype, double value) {
#ifdef __aarch64__
  llvm::APSInt nearest(dtype == TenonInt64 || dtype == TenonUInt8 ? 64 : 32,
                       /*isUnsigned=*/false);
  bool isExact = false;
  llvm::APFloat(value).convertToInteger(nearest, llvm::APFloat::rmTowardZero,
                                        &isExact);
  return nearest.getExtValue();
#else
  int64_t least = dtype == TenonInt64 ? INT64_MIN : INT32_MIN;
  return std::abs(value) < -double(least) ? int64_t(value) : least;
#endif
}

Element Element::to(TenonDtype target) const {
  if (target == dtype)
    return *this;
  if (target == TenonBool)
    return isTrue();
  Element result = 0;
  result.dtype = target;
  TenonDtype part = getPartDtype(target);
  if (result.isIntegral()) {
    int64_t whole = isIntegral() ? integer : truncateFor(target, getDouble());
    result.integer =
        target == TenonUInt8
            ? uint8_t(whole)
            : llvm::SignExtend64(whole, 8 * runtime::getByteSize(target));
  } else if (isIntegral()) {
    result.inexact = roundTo(part, integer);
  } else {
    result.inexact = {roundTo(part, inexact.real()),
                      result.isComplex() ? roundTo(part, inexact.imag()) : 0};
  }
  return result;
}

Element Element::widen() const {
  return to(isIntegral()  ? TenonInt64
            : isComplex() ? TenonComplex128
                          : TenonFloat64);
}

Element Element::real() const { return to(getPartDtype(dtype)); }
Element Element::imag() const { return real().like(inexact.imag()); }

Element Element::load(TenonDtype dtype, const void *address) {
  TenonDtype part = getPartDtype(dtype);
  int64_t bytes = runtime::getByteSize(part);
  if (part != dtype) {
    const char *second = static_cast<const char *>(address) + bytes;
    return Element(Complex(load(part, address).getDouble(),
                           load(part, second).getDouble()))
        .to(dtype);
  }
  uint64_t bits = 0;
  std::memcpy(&bits, address, bytes);
  if (dtype <= TenonInt64)
    return Element(int64_t(bits)).to(dtype);
  Element result = bytes == 8 ? std::bit_cast<double>(bits)
                   : bytes == 4
                       ? std::bit_cast<float>(uint32_t(bits))
                       : APFloat(getSemantics(dtype), llvm::APInt(16, bits))
                             .convertToDouble();
  result.dtype = dtype;
  return result;
}

void Element::store(void *address) const {
  int64_t bytes = runtime::getByteSize(getPartDtype(dtype));
  if (isComplex()) {
    real().store(address);
    return imag().store(static_cast<char *>(address) + bytes);
  }
  double value = getDouble();
  uint64_t bits =
      isIntegral() ? integer
      : bytes == 8 ? std::bit_cast<uint64_t>(value)
      : bytes == 4
          ? std::bit_cast<uint32_t>(float(value))
          : narrowTo(dtype, float(value)).bitcastToAPInt().getZExtValue();
  std::memcpy(address, &bits, bytes);
}

// f64 has over twice the digits of f32, so rounding these operations to it
// first changes nothing.

Element operator-(Element x) {
  return x.isIntegral() ? x.like(int64_t(-uint64_t(x.getInteger())))
                        : x.like(-x.getComplex());
}

Element operator+(Element x, Element y) {
  return x.isIntegral()
             ? x.like(int64_t(uint64_t(x.getInteger()) + y.getInteger()))
             : x.like(x.getComplex() + y.getComplex());
}

Element operator-(Element x, Element y) { return x + -y; }

Element operator*(Element x, Element y) {
  if (x.isIntegral())
    return x.like(int64_t(uint64_t(x.getInteger()) * y.getInteger()));
  if (!x.isComplex())
    return x.like(x.getDouble() * y.getDouble());
  Element real = x.real() * y.real() - x.imag() * y.imag();
  Element imag = x.real() * y.imag() + x.imag() * y.real();
  return x.like(Element::Complex(real.getDouble(), imag.getDouble()));
}

Element operator/(Element x, Element y) {
  return x.isComplex() ? x.like(x.getComplex() / y.getComplex())
                       : x.like(x.getDouble() / y.getDouble());
}

bool operator==(Element x, Element y) {
  return x.getInteger() == y.getInteger() && x.getComplex() == y.getComplex();
}

bool operator<(Element x, Element y) {
  return x.isIntegral() ? x.getInteger() < y.getInteger()
                        : x.getDouble() < y.getDouble();
}

Element multiplyAdd(Element x, Element y, Element z) {
  if (x.isIntegral() || x.isComplex())
    return x * y + z;
  double a = x.getDouble(), b = y.getDouble(), c = z.getDouble();
  return x.like(x.getDtype() == TenonFloat64
                    ? std::fma(a, b, c)
                    : std::fma(float(a), float(b), float(c)));
}

Element greater(Element x, Element y) { return x < y || y.isNan() ? y : x; }
Element lesser(Element x, Element y) { return y < x || y.isNan() ? y : x; }

} // namespace tenon::interpreter
