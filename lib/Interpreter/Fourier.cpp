// Each element is the sum that defines it, so a transform takes quadratic time.

#include "Evaluation.h"

#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;

namespace tenon::interpreter {

/// `count` elements of a transform of `length`. Past the end of the input's
/// rows, an element is the conjugate of its mirror image.
static Tensor transform(Evaluation &e, auto op, int64_t length, int64_t count,
                        bool isInverse) {
  const Tensor &input = e.get(op.getInput());
  int64_t dim = op.getDim();
  Shape shape = input.shape;
  shape[dim] = count;
  double step = (isInverse ? 2 : -2) * std::numbers::pi / double(length);
  return e.generate(shape, [&](Point point) {
    Shape place(point);
    Element::Complex sum;
    for (int64_t term = 0; term < length; ++term) {
      bool isMirrored = term >= input.shape[dim];
      place[dim] = isMirrored ? length - term : term;
      Element::Complex element = input.at(place).getComplex();
      sum += (isMirrored ? std::conj(element) : element) *
             std::polar(1.0, step * double(term * point[dim] % length));
    }
    return sum * op.getScale().convertToDouble();
  });
}

bool evaluateFourier(Evaluation &e) {
  auto getLength = [&](auto op) {
    return e.get(op.getInput()).shape[op.getDim()];
  };
  TypeSwitch<Operation *>(e.op)
      .Case([&](FftOp op) {
        e.yield(
            transform(e, op, getLength(op), getLength(op), op.getInverse()));
      })
      .Case([&](RfftOp op) {
        e.yield(transform(e, op, getLength(op), getLength(op) / 2 + 1, false));
      })
      .Case([&](IrfftOp op) {
        auto length = int64_t(op.getLength());
        e.yield(transform(e, op, length, length, true));
      });
  return !e.results.empty();
}

} // namespace tenon::interpreter
