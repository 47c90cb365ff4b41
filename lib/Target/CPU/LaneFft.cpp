// Stockham's algorithm. Each pass has one radix, whose butterfly stays in
// registers.

#include "LaneFft.h"

#include "Vectorizer.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tenon::cpu {

using Points = SmallVector<ComplexTerm, 0>;

ComplexTerm ComplexVectors::load(Emitter &b, Index number) const {
  auto part = [&](int64_t which) {
    return Term(b, loadVector(b, buffer, (number * 2 + which) * width, 1,
                              {width, width}));
  };
  return {part(0), part(1)};
}

void ComplexVectors::store(Emitter &b, Index number, ComplexTerm value) const {
  storeVector(b, value.re, buffer, number * 2 * width, 1, {width, width});
  storeVector(b, value.im, buffer, (number * 2 + 1) * width, 1, {width, width});
}

ComplexVectors LaneFft::allocate(int64_t count) const {
  return {b.allocateScratch(roots.getElementType(), 2 * count * width), width};
}

ComplexTerm LaneFft::broadcastRoot(Index k, int64_t n) const {
  auto part = [&](int64_t row) {
    Value scalar = memref::LoadOp::create(
        b, roots.buffer, roots.locate({row, k * (rootCount / n)}).get(b));
    return Term(b, vector::BroadcastOp::create(
                       b, VectorType::get(width, scalar.getType()), scalar));
  };
  return {part(0), part(1)};
}

/// The product with `getUnitRoot(k, n)`, for less than half a turn.
static ComplexTerm rotate(ComplexTerm value, int64_t k, int64_t n) {
  if (4 * k >= n)
    return rotate(value, 4 * k - n, 4 * n).turn();
  std::complex<double> root = getUnitRoot(k, n);
  return k == 0 ? value
                : value * ComplexTerm{value.re.like(root.real()),
                                      value.re.like(root.imag())};
}

static ComplexTerm addScaled(ComplexTerm sum, ComplexTerm term, double factor) {
  Term scale = term.re.like(factor);
  return {sum.re.addProduct(term.re, scale), sum.im.addProduct(term.im, scale)};
}

/// Points `j` and `n - j` share their cosines, and so do results `k` and `n -
/// k`.
static Points transformOdd(ArrayRef<ComplexTerm> points) {
  auto n = int64_t(points.size());
  Points sums, differences, results(n, points[0]);
  for (int64_t j = 1; 2 * j < n; ++j) {
    sums.push_back(points[j] + points[n - j]);
    differences.push_back(points[j] - points[n - j]);
    results[0] = results[0] + sums.back();
  }
  for (int64_t k = 1; 2 * k < n; ++k) {
    ComplexTerm even = points[0],
                odd = differences[0] * -getUnitRoot(k, n).imag();
    for (int64_t j = 1; 2 * j < n; ++j) {
      std::complex<double> root = getUnitRoot(j * k, n);
      even = addScaled(even, sums[j - 1], root.real());
      if (j > 1)
        odd = addScaled(odd, differences[j - 1], -root.imag());
    }
    results[k] = even + odd.turn();
    results[n - k] = even - odd.turn();
  }
  return results;
}

static Points transformInRegisters(ArrayRef<ComplexTerm> points) {
  auto n = int64_t(points.size());
  if (n % 2 != 0)
    return transformOdd(points);
  std::array<Points, 2> halves;
  for (auto [j, point] : llvm::enumerate(points))
    halves[j % 2].push_back(point);
  Points even = transformInRegisters(halves[0]),
         odd = transformInRegisters(halves[1]), results(points);
  for (int64_t k = 0; k < n / 2; ++k) {
    ComplexTerm rotated = rotate(odd[k], k, n);
    results[k] = even[k] + rotated;
    results[k + n / 2] = even[k] - rotated;
  }
  return results;
}

void LaneFft::emit(int64_t length, function_ref<ComplexTerm(Index)> load,
                   function_ref<void(Index, ComplexTerm)> store) const {
  std::optional<ComplexVectors> source, spare;
  // The source holds transforms of `done` points each, of interleaved parts of
  // the signal. A pass merges `radix` of them.
  int64_t done = 1;
  for (int64_t radix : getRadices(length, 8)) {
    int64_t merged = done * radix;
    std::optional<ComplexVectors> target;
    if (merged < length)
      target = spare ? *spare : allocate(length);
    b.loops({length / merged, done}, [&](const Indices &at) {
      Points points;
      for (int64_t j = 0; j < radix; ++j) {
        Index place = at[0] * done + at[1] + j * (length / radix);
        points.push_back(source ? source->load(b, place) : load(place));
        if (source && j > 0)
          points.back() = points.back() * broadcastRoot(at[1] * j, merged);
      }
      Index place = at[0] * merged + at[1];
      for (ComplexTerm result : transformInRegisters(points)) {
        target ? target->store(b, place, result) : store(place, result);
        place = place + done;
      }
    });
    spare = std::exchange(source, target);
    done = merged;
  }
}

} // namespace tenon::cpu
