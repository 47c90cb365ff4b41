#include "tenon/Support/Fourier.h"

#include <numbers>

namespace tenon {

std::complex<double> getUnitRoot(int64_t k, int64_t n) {
  int64_t quarters = 4 * (k % n) / n, rest = 4 * (k % n) % n;
  std::complex<double> root =
      std::polar(1.0, -std::numbers::pi / 2 * double(rest) / double(n));
  for (; quarters > 0; --quarters)
    root = {root.imag(), -root.real()};
  return root;
}

llvm::SmallVector<int64_t> getRadices(int64_t length, int64_t maxPower) {
  // The powers of two are as even as they can be.
  int64_t bits = llvm::countr_zero(uint64_t(length));
  llvm::SmallVector<int64_t> radices;
  length >>= bits;
  for (int64_t left =
           llvm::divideCeilSigned(bits, int64_t(llvm::Log2_64(maxPower)));
       left > 0; --left) {
    radices.push_back(int64_t(1) << llvm::divideCeilSigned(bits, left));
    bits -= llvm::divideCeilSigned(bits, left);
  }
  for (int64_t prime = 3; prime * prime <= length; prime += 2)
    for (; length % prime == 0; length /= prime)
      radices.push_back(prime);
  if (length > 1 || radices.empty())
    radices.push_back(length);
  return radices;
}

ComplexTerm untangle(ComplexTerm own, ComplexTerm mirrored, ComplexTerm root,
                     bool isInverse) {
  ComplexTerm factor = isInverse ? root.turn().conjugate() : root.turn();
  ComplexTerm even = own + mirrored.conjugate();
  return even + (own - mirrored.conjugate()) * factor;
}

} // namespace tenon
