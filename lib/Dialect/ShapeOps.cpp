#include "tenon/Dialect/Ops.h"

using namespace mlir;

namespace tenon {

static constexpr int64_t kDynamic = ShapedType::kDynamic;

LogicalResult Inference::reshape(Value input, ArrayRef<int64_t> shape) {
  RankedTensorType type = getTensorType(input);
  if (failed(yield(shape, type.getElementType())))
    return failure();
  if (!type.hasStaticShape() || ShapedType::isDynamicShape(shape) ||
      type.getNumElements() == ShapedType::getNumElements(shape))
    return success();
  return require(false, "cannot reshape " + formatShape(type.getShape()) +
                            " to " + formatShape(shape) +
                            ", which has another number of elements");
}

LogicalResult Inference::expand(Value input, ArrayRef<int64_t> shape) {
  if (failed(checkBroadcastsTo("an input", getShapeOf(input.getType()), shape)))
    return failure();
  return yield(shape, getDtype(input));
}

LogicalResult ReshapeOp::infer(Adaptor op, Inference &inference) {
  if (failed(inference.checkSizes("sizes", op.getStaticSizes(), op.getSizes())))
    return failure();
  return inference.reshape(op.getInput(), op.getStaticSizes());
}

LogicalResult ExpandOp::infer(Adaptor op, Inference &inference) {
  if (failed(inference.checkSizes("sizes", op.getStaticSizes(), op.getSizes())))
    return failure();
  return inference.expand(op.getInput(), op.getStaticSizes());
}

LogicalResult PermuteOp::infer(Adaptor op, Inference &inference) {
  RankedTensorType input = getTensorType(op.getInput());
  if (failed(inference.checkDims(op.getDims(), op.getInput())) ||
      failed(inference.require(int64_t(op.getDims().size()) == input.getRank(),
                               "must name each of its input's " +
                                   Twine(input.getRank()) + " dimensions")))
    return failure();
  Shape shape;
  for (int64_t dim : op.getDims())
    shape.push_back(input.getDimSize(dim));
  return inference.yield(shape, input.getElementType());
}

LogicalResult FlipOp::infer(Adaptor op, Inference &inference) {
  if (failed(inference.checkDims(op.getDims(), op.getInput())))
    return failure();
  return inference.yield(op.getInput().getType());
}

template <typename Adaptor>
static FailureOr<Shape> inferSlice(Adaptor op, Inference &inference) {
  ArrayRef<int64_t> bounds = op.getStaticBounds();
  if (failed(inference.checkDims(int64_t(op.getDim()), op.getInput())) ||
      failed(inference.checkSizes("bounds", bounds, op.getBounds(),
                                  /*allowNegative=*/true)))
    return failure();
  Shape shape(getShapeOf(op.getInput().getType()));
  int64_t &size = shape[op.getDim()];
  if (size == kDynamic || ShapedType::isDynamicShape(bounds)) {
    size = kDynamic;
    return shape;
  }
  auto resolve = [&](int64_t bound) {
    return std::clamp<int64_t>(bound < 0 ? bound + size : bound, 0, size);
  };
  int64_t span = std::max<int64_t>(resolve(bounds[1]) - resolve(bounds[0]), 0);
  size = llvm::divideCeilSigned(span, int64_t(op.getStep()));
  return shape;
}

LogicalResult SliceOp::infer(Adaptor op, Inference &inference) {
  FailureOr<Shape> shape = inferSlice(op, inference);
  if (failed(shape))
    return failure();
  return inference.yield(*shape, getDtype(op.getInput()));
}

LogicalResult SliceScatterOp::infer(Adaptor op, Inference &inference) {
  FailureOr<Shape> shape = inferSlice(op, inference);
  if (failed(shape) ||
      failed(inference.checkShape("a source", op.getSource(), *shape)) ||
      failed(inference.checkSameDtype({op.getInput(), op.getSource()})))
    return failure();
  return inference.yield(op.getInput().getType());
}

LogicalResult ConcatOp::infer(Adaptor op, Inference &inference) {
  ValueRange inputs = op.getInputs();
  if (failed(inference.require(!inputs.empty(), "needs an input")) ||
      failed(inference.checkDims(int64_t(op.getDim()), inputs.front())))
    return failure();
  Shape shape(getShapeOf(inputs.front().getType()));
  shape[op.getDim()] = kDynamic;
  int64_t total = 0;
  for (Value input : inputs) {
    if (failed(inference.checkShape("inputs", input, shape)))
      return failure();
    for (auto [dim, size] : llvm::enumerate(getShapeOf(input.getType()))) {
      if (dim != op.getDim())
        shape[dim] = size == kDynamic ? shape[dim] : size;
      else if (total != kDynamic)
        total = size == kDynamic ? kDynamic
                                 : std::min(total + size, kMaxElements + 1);
    }
  }
  shape[op.getDim()] = total;
  return inference.yield(
      shape, getCommonDtype(PromotionKind::Default, TypeRange(inputs)));
}

LogicalResult PadOp::infer(Adaptor op, Inference &inference) {
  Shape shape(getShapeOf(op.getInput().getType()));
  ArrayRef<int64_t> lows = op.getStaticLow(), highs = op.getStaticHigh();
  if (failed(inference.require(
          lows.size() == shape.size() && highs.size() == shape.size(),
          "needs a low and a high amount for each dimension")) ||
      failed(inference.checkSizes("low amounts", lows, op.getLow(), true)) ||
      failed(inference.checkSizes("high amounts", highs, op.getHigh(), true)))
    return failure();
  for (auto [size, low, high] : llvm::zip(shape, lows, highs)) {
    if (ShapedType::isDynamicShape({size, low, high})) {
      size = kDynamic;
      continue;
    }
    if (failed(inference.require(std::max(std::abs(low), std::abs(high)) <=
                                     kMaxElements,
                                 "pads past the limit of 2^48 elements")) ||
        failed(inference.require(
            size + std::min<int64_t>(low, 0) + std::min<int64_t>(high, 0) >= 0,
            "crops more than a dimension of size " + Twine(size) + " holds")))
      return failure();
    size += low + high;
  }
  return inference.yield(shape, getDtype(op.getInput()));
}

LogicalResult AsStridedOp::infer(Adaptor op, Inference &inference) {
  ArrayRef<int64_t> shape = op.getStaticSizes();
  if (failed(inference.checkSizes("sizes", shape, op.getSizes())) ||
      failed(inference.checkSizes("strides", op.getStaticStrides(),
                                  op.getStrides())) ||
      failed(inference.checkSizes("offset", op.getStaticOffset(),
                                  op.getOffset())) ||
      failed(inference.require(op.getStaticStrides().size() == shape.size(),
                               "needs a stride for each size")))
    return failure();
  return inference.yield(shape, getDtype(op.getInput()));
}

} // namespace tenon
