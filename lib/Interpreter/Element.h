#ifndef TENON_LIB_INTERPRETER_ELEMENT_H
#define TENON_LIB_INTERPRETER_ELEMENT_H

#include "tenon/Runtime/Value.h"

#include <complex>

namespace tenon::interpreter {

/// One value of a dtype. Arithmetic takes two of the same dtype, and wraps or
/// rounds to it.
class Element {
public:
  using Complex = std::complex<double>;

  /// A Python number.
  Element(bool value) : dtype(TenonBool), integer(value) {}
  Element(int value) : Element(int64_t(value)) {}
  Element(int64_t value) : dtype(TenonInt64), integer(value) {}
  Element(double value) : dtype(TenonFloat64), inexact(value) {}
  Element(Complex value) : dtype(TenonComplex128), inexact(value) {}

  static Element load(TenonDtype dtype, const void *address);
  void store(void *address) const;

  /// As `tenon.cast`.
  Element to(TenonDtype target) const;
  /// `other`, in this one's dtype.
  Element like(Element other) const { return other.to(dtype); }
  /// In the widest dtype of its category.
  Element widen() const;

  TenonDtype getDtype() const { return dtype; }
  bool isIntegral() const { return dtype <= TenonInt64; }
  bool isComplex() const { return dtype >= TenonComplex32; }

  int64_t getInteger() const { return integer; }
  double getDouble() const { return getComplex().real(); }
  Complex getComplex() const {
    return isIntegral() ? double(integer) : inexact;
  }
  /// Of a complex number, with the dtype of its parts.
  Element real() const;
  Element imag() const;

  bool isTrue() const { return getComplex() != 0.0; }
  bool isNan() const { return inexact != inexact; }

private:
  TenonDtype dtype;
  int64_t integer = 0;
  Complex inexact;
};

Element operator-(Element x);
Element operator+(Element x, Element y);
Element operator-(Element x, Element y);
Element operator*(Element x, Element y);
/// Of floats or complex numbers.
Element operator/(Element x, Element y);
bool operator==(Element x, Element y);
bool operator<(Element x, Element y);

/// `x * y + z`, which for floats rounds once.
Element multiplyAdd(Element x, Element y, Element z);
/// NaN if either is, and of two that are equal the first.
Element greater(Element x, Element y);
Element lesser(Element x, Element y);

} // namespace tenon::interpreter

#endif // TENON_LIB_INTERPRETER_ELEMENT_H
