// Stockham's algorithm, with one elementwise kernel for each radix.

#include "Expansions.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "tenon/Support/Fourier.h"

using namespace mlir;
using enum arith::CmpIPredicate;

namespace tenon {

Value expand(LinalgBuilder &b, structured::FftOp op) {
  Index rows(b, op.getSizes()[0]);
  int64_t length = op.getStaticSizes()[1],
          rootCount = op.getRoots().getType().getDimSize(1);
  auto element = [&](Value tensor, ArrayRef<Index> point) {
    return Term(b, tensor::ExtractOp::create(b, tensor, getAll(b, point)));
  };
  auto root = [&](Index k) -> ComplexTerm {
    return {element(op.getRoots(), {0, k}), element(op.getRoots(), {1, k})};
  };
  Value current = op.getInput();
  auto read = [&](Index k) -> ComplexTerm {
    Index row = b.getLoopIndex(0);
    return {element(current, {row, k, 0}), element(current, {row, k, 1})};
  };
  auto addStep = [&](int64_t count, function_ref<ComplexTerm(Index)> rule) {
    auto pickPart = [&](ValueRange) -> Parts {
      ComplexTerm value = rule(b.getLoopIndex(1));
      return {Term(b, compare(b, eq, b.getLoopIndex(2), 0))
                  .choose(value.re, value.im)};
    };
    current =
        b.map({rows, count, 2}, getDtype(current), {}, pickPart).parts.front();
  };

  if (op.getReal() && op.getInverse())
    addStep(length, [&](Index k) {
      auto readReal = [&](Index place) -> ComplexTerm {
        ComplexTerm value = read(place);
        return {value.re, Term(b, compare(b, eq, k, 0)).choose(0, value.im)};
      };
      return untangle(readReal(k), readReal(length - k), root(k), true);
    });
  // A row holds transforms of `done` points each, of interleaved parts of the
  // signal. A step merges `radix` of them.
  int64_t done = 1;
  double scale = op.getScale().convertToDouble();
  for (int64_t radix : getRadices(length, 4)) {
    int64_t merged = done * radix;
    addStep(length, [&](Index place) {
      Index first = place / merged * done + place % done;
      ComplexTerm sum = read(first);
      for (int64_t term = 1; term < radix; ++term) {
        ComplexTerm factor = root(place * term % merged * (rootCount / merged));
        sum = sum + read(first + term * (length / radix)) *
                        (op.getInverse() ? factor.conjugate() : factor);
      }
      return sum * (merged == length ? scale : 1);
    });
    done = merged;
  }
  if (op.getReal() && !op.getInverse())
    addStep(length + 1, [&](Index k) {
      return untangle(read(k % length), read((length - k) % length), root(k),
                      false) *
             0.5;
    });
  return current;
}

} // namespace tenon
