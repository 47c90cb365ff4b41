// FFTs on whole vectors, in which each lane has a signal of its own.

#ifndef TENON_LIB_TARGET_CPU_LANEFFT_H
#define TENON_LIB_TARGET_CPU_LANEFFT_H

#include "Emitter.h"

#include "tenon/Support/Fourier.h"

namespace tenon::cpu {

/// A list of complex vectors. Each has its real lanes, and then its imaginary
/// ones.
struct ComplexVectors {
  mlir::Value buffer;
  int64_t width;

  ComplexTerm load(Emitter &b, Index number) const;
  void store(Emitter &b, Index number, ComplexTerm value) const;
};

class LaneFft {
public:
  /// `roots` is the table of a `kernel.fft`, with `rootCount` columns.
  LaneFft(Emitter &b, View roots, int64_t rootCount)
      : width(b.machine.vectorBytes / getByteSize(roots.getElementType())),
        b(b), roots(std::move(roots)), rootCount(rootCount) {}

  ComplexVectors allocate(int64_t count) const;
  /// `getUnitRoot(k, n)` in each lane, for an `n` that divides `rootCount`.
  ComplexTerm broadcastRoot(Index k, int64_t n) const;
  /// The forward transform. Each element is loaded once, and stored once.
  void emit(int64_t length, llvm::function_ref<ComplexTerm(Index)> load,
            llvm::function_ref<void(Index, ComplexTerm)> store) const;

  const int64_t width;

private:
  Emitter &b;
  View roots;
  int64_t rootCount;
};

} // namespace tenon::cpu

#endif // TENON_LIB_TARGET_CPU_LANEFFT_H
