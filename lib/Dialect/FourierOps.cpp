#include "tenon/Dialect/Ops.h"

using namespace mlir;

namespace tenon {

static constexpr int64_t kMaxFourierLength = 1 << 24;

static LogicalResult checkSignal(auto op, Inference &inference,
                                 bool isComplex) {
  Type dtype = getDtype(op.getInput()), part = getRealDtype(dtype);
  return failure(
      failed(inference.checkDims(op.getDim(), op.getInput())) ||
      failed(inference.require(
          isa<ComplexType>(dtype) == isComplex &&
              (part.isF32() || part.isF64()),
          Twine("needs an input of ") +
              (isComplex ? "complex<f32> or complex<f64>" : "f32 or f64") +
              ", but has one of " + formatType(dtype))));
}

static LogicalResult checkLength(Inference &inference, int64_t length) {
  return inference.require(0 < length && length <= kMaxFourierLength,
                           "needs a static length from 1 to 2^24");
}

LogicalResult FftOp::infer(Adaptor op, Inference &inference) {
  RankedTensorType input = getTensorType(op.getInput());
  if (failed(checkSignal(op, inference, /*isComplex=*/true)) ||
      failed(checkLength(inference, input.getDimSize(op.getDim()))))
    return failure();
  return inference.yield(input);
}

LogicalResult RfftOp::infer(Adaptor op, Inference &inference) {
  Shape shape(getShapeOf(op.getInput().getType()));
  if (failed(checkSignal(op, inference, /*isComplex=*/false)) ||
      failed(checkLength(inference, shape[op.getDim()])))
    return failure();
  shape[op.getDim()] = shape[op.getDim()] / 2 + 1;
  return inference.yield(shape, ComplexType::get(getDtype(op.getInput())));
}

LogicalResult IrfftOp::infer(Adaptor op, Inference &inference) {
  Shape shape(getShapeOf(op.getInput().getType()));
  auto length = int64_t(op.getLength());
  if (failed(checkSignal(op, inference, /*isComplex=*/true)) ||
      failed(checkLength(inference, length)) ||
      failed(inference.require(shape[op.getDim()] == length / 2 + 1,
                               "needs " + Twine(length / 2 + 1) +
                                   " elements for its length")))
    return failure();
  shape[op.getDim()] = length;
  return inference.yield(shape, getRealDtype(getDtype(op.getInput())));
}

} // namespace tenon
