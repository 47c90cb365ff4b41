// What the lowering, the expansion and the schedules of an FFT share.

#ifndef TENON_SUPPORT_FOURIER_H
#define TENON_SUPPORT_FOURIER_H

#include "tenon/Support/Term.h"

#include <complex>

namespace tenon {

/// `exp(-2 pi i k / n)`, which is exact at each quarter turn.
std::complex<double> getUnitRoot(int64_t k, int64_t n);

/// Factors of `length`: powers of two up to `maxPower`, and odd primes. There
/// is at least one.
llvm::SmallVector<int64_t> getRadices(int64_t length, int64_t maxPower);

/// A complex number, or a vector of them. Its arithmetic has no cases for
/// infinities.
struct ComplexTerm {
  Term re, im;

  ComplexTerm operator+(ComplexTerm z) const { return {re + z.re, im + z.im}; }
  ComplexTerm operator-(ComplexTerm z) const { return {re - z.re, im - z.im}; }
  ComplexTerm operator*(ComplexTerm z) const {
    return {(-(im * z.im)).addProduct(re, z.re),
            (im * z.re).addProduct(re, z.im)};
  }
  ComplexTerm operator*(double factor) const {
    return factor == 1 ? *this : ComplexTerm{re * factor, im * factor};
  }
  ComplexTerm conjugate() const { return {re, -im}; }
  /// The product with -i.
  ComplexTerm turn() const { return {im, -re}; }
};

/// 2n real numbers can be read as n complex ones. From the elements `k` and
/// `n - k` of that transform, this gives twice element `k` of the real one. The
/// inverse goes the other way. `root` is `getUnitRoot(k, 2 * n)`.
ComplexTerm untangle(ComplexTerm own, ComplexTerm mirrored, ComplexTerm root,
                     bool isInverse);

} // namespace tenon

#endif // TENON_SUPPORT_FOURIER_H
