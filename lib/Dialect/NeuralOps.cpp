// Convolution, pooling, activations and norms.

#include "tenon/Dialect/Ops.h"

using namespace mlir;

namespace tenon {

int64_t Window::count(int64_t input) const {
  int64_t slack = input + 2 * padding - getExtent();
  if (!ceilMode)
    return llvm::divideFloorSigned(slack, stride) + 1;
  // The last window must start before the padding on the right.
  return std::min(llvm::divideCeilSigned(slack, stride),
                  llvm::divideFloorSigned(input + padding - 1, stride)) +
         1;
}

/// Replaces the last sizes of `shape` by their numbers of windows.
static LogicalResult slide(Shape &shape, ArrayRef<int64_t> sizes,
                           ArrayRef<int64_t> strides,
                           ArrayRef<int64_t> paddings,
                           ArrayRef<int64_t> dilations, bool ceilMode,
                           Inference &inference) {
  if (failed(inference.require(
          sizes.size() <= shape.size() &&
              llvm::all_equal({sizes.size(), strides.size(), paddings.size(),
                               dilations.size()}),
          "needs a stride, a padding and a dilation for each of its " +
              Twine(sizes.size()) + " spatial dimensions")))
    return failure();
  MutableArrayRef<int64_t> inputs =
      MutableArrayRef(shape).take_back(sizes.size());
  for (auto [input, size, stride, padding, dilation] :
       llvm::zip(inputs, sizes, strides, paddings, dilations)) {
    if (failed(inference.require(
            std::min({size, stride, dilation, padding + 1}) > 0 &&
                llvm::isInt<32>(std::max({size, stride, dilation, padding})),
            "needs a static window, a stride and a dilation from 1 to 2^31, "
            "and a padding from 0")))
      return failure();
    if (ShapedType::isDynamic(input))
      continue;
    Window window{size, stride, padding, dilation, ceilMode};
    if (failed(inference.require(
            window.count(input) > 0,
            "has a window that spans " + Twine(window.getExtent()) +
                ", on a padded size of " + Twine(input + 2 * padding))))
      return failure();
    input = window.count(input);
  }
  return success();
}

LogicalResult ConvolutionOp::infer(Adaptor op, Inference &inference) {
  Shape shape(getShapeOf(op.getInput().getType()));
  ArrayRef<int64_t> weight = getShapeOf(op.getWeight().getType());
  if (failed(inference.checkSameDtype(
          {op.getInput(), op.getWeight(), op.getBias()})) ||
      failed(inference.checkDomain("an input", op.getInput(), Domain::Real)) ||
      failed(inference.require(
          shape.size() >= 3 && shape.size() == weight.size(),
          "needs an input and a weight of one rank, which is 3 or more")))
    return failure();

  auto groups = int64_t(op.getGroups());
  int64_t channels = shape[1], features = weight[0];
  auto divides = [&](int64_t size) {
    return ShapedType::isDynamic(size) || size % groups == 0;
  };
  if (failed(inference.require(divides(channels) && divides(features),
                               "cannot split its channels and features into " +
                                   Twine(groups) + " groups")) ||
      failed(inference.require(ShapedType::isDynamic(channels) ||
                                   mayEqual(channels / groups, weight[1]),
                               "has " + Twine(channels / groups) +
                                   " channels in a group, but a weight for " +
                                   Twine(weight[1]))) ||
      (op.getBias() &&
       failed(inference.checkShape("a bias", op.getBias(), features))) ||
      failed(slide(shape, weight.drop_front(2), op.getStride(), op.getPadding(),
                   op.getDilation(), /*ceilMode=*/false, inference)))
    return failure();
  shape[1] = features;
  return inference.yield(shape, getDtype(op.getInput()));
}

template <typename Adaptor>
static FailureOr<Shape> inferPool(Adaptor op, ArrayRef<int64_t> dilation,
                                  Domain domain, Inference &inference) {
  Shape shape(getShapeOf(op.getInput().getType()));
  if (failed(inference.checkDomain("an input", op.getInput(), domain)) ||
      failed(slide(shape, op.getWindow(), op.getStride(), op.getPadding(),
                   dilation, op.getCeilMode(), inference)))
    return failure();
  for (auto [size, padding] : llvm::zip(op.getWindow(), op.getPadding()))
    if (failed(inference.require(padding <= size / 2,
                                 "pads by more than half its window")))
      return failure();
  return shape;
}

LogicalResult MaxPoolOp::infer(Adaptor op, Inference &inference) {
  FailureOr<Shape> shape =
      inferPool(op, op.getDilation(), Domain::Real, inference);
  Type dtype = getDtype(op.getInput());
  if (failed(shape) || failed(inference.yield(*shape, dtype)))
    return failure();
  return inference.yield(*shape, IntegerType::get(dtype.getContext(), 64));
}

LogicalResult AvgPoolOp::infer(Adaptor op, Inference &inference) {
  FailureOr<Shape> shape =
      inferPool(op, Shape(op.getWindow().size(), 1), Domain::Float, inference);
  if (failed(shape))
    return failure();
  return inference.yield(*shape, getDtype(op.getInput()));
}

LogicalResult GeluOp::infer(Adaptor op, Inference &inference) {
  if (failed(inference.checkDomain("an input", op.getInput(), Domain::Float)))
    return failure();
  return inference.yield(op.getInput().getType());
}

LogicalResult LayerNormOp::infer(Adaptor op, Inference &inference) {
  Value input = op.getInput();
  if (failed(inference.along(PromotionKind::Default, Domain::Float, input,
                             int64_t(op.getDim()))))
    return failure();
  ArrayRef<int64_t> shape = getShapeOf(input.getType()).drop_front(op.getDim());
  for (Value parameter : {op.getWeight(), op.getBias()}) {
    if (!parameter)
      continue;
    if (failed(inference.checkShape("a weight and a bias", parameter, shape)) ||
        (getDtype(parameter) != getComputeDtype(getDtype(input)) &&
         failed(inference.checkSameDtype({input, parameter}))))
      return failure();
  }
  return success();
}

} // namespace tenon
