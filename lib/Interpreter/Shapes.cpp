// The ops that make tensors, and those that move elements.

#include "Evaluation.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "tenon/Runtime/Layout.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tenon::interpreter {

static Tensor readConstant(Evaluation &e, ElementsAttr value) {
  TenonDtype dtype = toDtype(value.getType());
  auto dense = dyn_cast<DenseElementsAttr>(value);
  auto resource = dyn_cast<DenseResourceElementsAttr>(value);
  ArrayRef<char> bytes = dense      ? dense.getRawData()
                         : resource ? resource.getData()
                                    : ArrayRef<char>();
  int64_t width = runtime::getByteSize(dtype), position = 0;
  e.require(dense || (resource &&
                      int64_t(bytes.size()) == value.getNumElements() * width),
            "has a value that is not dense, or lacks its data");
  return e.generate(value.getShapedType().getShape(), [&](Point) -> Element {
    int64_t index = dense && dense.isSplat() ? 0 : position++;
    if (dense && dtype == TenonBool)
      return dense.getValues<bool>()[index];
    return Element::load(dtype, &bytes[index * width]);
  });
}

static Tensor evaluate(Evaluation &e, ConstantOp op) {
  return readConstant(e, op.getValue());
}

static Tensor fill(Evaluation &e, auto op, Point shape) {
  Element value = e.getArgument(op.getValue(), op.getType().getElementType());
  return e.generate(shape, [&](Point) { return value; });
}

static Shape getGivenSizes(Evaluation &e, auto op) {
  return e.getList(op.getStaticSizes(), op.getSizes());
}

static Tensor evaluate(Evaluation &e, FullOp op) {
  return fill(e, op, getGivenSizes(e, op));
}

static Tensor evaluate(Evaluation &e, FullLikeOp op) {
  return fill(e, op, e.get(op.getInput()).shape);
}

static Tensor evaluate(Evaluation &e, IotaOp op) {
  int64_t position = 0;
  return e.generate(getGivenSizes(e, op), [&](Point) { return position++; });
}

static Tensor reshape(Evaluation &e, Value value, Point shape) {
  const Tensor &input = e.get(value);
  double count = 1;
  for (int64_t size : shape)
    count *= double(size);
  e.require(count == double(input.getCount()),
            "changes the number of elements");
  int64_t position = 0;
  return e.generate(shape, [&](Point) { return input[position++]; });
}

static Tensor expand(Evaluation &e, Value value, Point shape) {
  const Tensor &input = e.get(value);
  e.requireBroadcasts(input.shape, shape);
  return e.generate(shape, [&](Point point) { return input.at(point); });
}

static Tensor evaluate(Evaluation &e, ReshapeOp op) {
  return reshape(e, op.getInput(), getGivenSizes(e, op));
}

static Tensor evaluate(Evaluation &e, ExpandOp op) {
  return expand(e, op.getInput(), getGivenSizes(e, op));
}

static Tensor evaluate(Evaluation &e, ExpandAsOp op) {
  return expand(e, op.getInput(), e.get(op.getOther()).shape);
}

static Tensor evaluate(Evaluation &e, PermuteOp op) {
  return e.permute(e.get(op.getInput()), op.getDims());
}

static Tensor evaluate(Evaluation &e, FlipOp op) {
  const Tensor &input = e.get(op.getInput());
  return e.generate(input.shape, [&](Point point) {
    Shape source(point);
    for (int64_t dim : op.getDims())
      source[dim] = input.shape[dim] - 1 - point[dim];
    return input.at(source);
  });
}

namespace {
/// `[start:end:step]` along one dimension.
struct Range {
  Shape shape;
  int64_t dim, start, step;

  Range(Evaluation &e, auto op)
      : shape(e.get(op.getInput()).shape), dim(op.getDim()),
        step(op.getStep()) {
    Shape bounds = e.getList(op.getStaticBounds(), op.getBounds());
    for (int64_t &bound : bounds)
      bound = std::clamp<int64_t>(bound < 0 ? bound + shape[dim] : bound, 0,
                                  shape[dim]);
    start = bounds[0];
    shape[dim] = bounds[1] > start ? (bounds[1] - start - 1) / step + 1 : 0;
  }

  Shape toWhole(Point point) const {
    Shape whole(point);
    whole[dim] = start + point[dim] * step;
    return whole;
  }
};
} // namespace

static Tensor evaluate(Evaluation &e, SliceOp op) {
  const Tensor &input = e.get(op.getInput());
  Range range(e, op);
  return e.generate(
      range.shape, [&](Point point) { return input.at(range.toWhole(point)); });
}

static Tensor evaluate(Evaluation &e, SliceScatterOp op) {
  const Tensor &source = e.get(op.getSource());
  Range range(e, op);
  e.require(source.shape == range.shape,
            "has a source of another shape than its slice");
  Tensor result = e.copy(e.get(op.getInput()));
  e.forEach(range.shape, [&](Point point) {
    result.set(result.locate(range.toWhole(point)), source.at(point));
  });
  return result;
}

static Tensor evaluate(Evaluation &e, ConcatOp op) {
  uint64_t dim = op.getDim();
  Shape shape = e.get(op.getInputs().front()).shape;
  shape[dim] = 0;
  for (Value input : op.getInputs()) {
    Shape own = e.get(input).shape;
    own[dim] = shape[dim] += own[dim];
    e.require(own == shape, "has inputs whose sizes differ");
  }
  return e.generate(shape, [&](Point point) {
    Shape source(point);
    auto input = op.getInputs().begin();
    for (; source[dim] >= e.get(*input).shape[dim]; ++input)
      source[dim] -= e.get(*input).shape[dim];
    return e.get(*input).at(source);
  });
}

static Tensor evaluate(Evaluation &e, PadOp op) {
  const Tensor &input = e.get(op.getInput());
  Shape low = e.getList(op.getStaticLow(), op.getLow()), shape = input.shape,
        high = e.getList(op.getStaticHigh(), op.getHigh());
  for (auto [size, before, after] : llvm::zip(shape, low, high)) {
    e.require(double(size) + std::min(double(before), 0.0) +
                      std::min(double(after), 0.0) >=
                  0,
              "crops more than a dimension holds");
    size += std::clamp(before, -kMaxElements, 2 * kMaxElements) +
            std::clamp(after, -kMaxElements, 2 * kMaxElements);
  }
  Element value = e.getArgument(op.getValue(), op.getType().getElementType());
  return e.generate(shape, [&](Point point) {
    Shape source(point);
    for (auto [index, before, size] : llvm::zip(source, low, input.shape))
      if (index -= before; index < 0 || index >= size)
        return value;
    return input.at(source);
  });
}

static Tensor evaluate(Evaluation &e, AsStridedOp op) {
  const Tensor &input = e.get(op.getInput());
  Shape strides = e.getList(op.getStaticStrides(), op.getStrides());
  int64_t offset = e.getList(op.getStaticOffset(), op.getOffset()).front();
  return e.generate(getGivenSizes(e, op), [&](Point point) {
    auto position = double(offset);
    for (auto [index, stride] : llvm::zip(point, strides))
      position += double(index) * double(stride);
    return e.require(0 <= position && position < double(input.getCount()),
                     "reaches outside its input")
               ? input[int64_t(position)]
               : 0;
  });
}

static Tensor evaluate(Evaluation &e, tensor::CastOp op) {
  return e.get(op.getSource());
}

static Tensor evaluate(Evaluation &e, tensor::DimOp op) {
  const Shape &shape = e.get(op.getSource()).shape;
  uint64_t dim = e.get(op.getIndex()).item().getInteger();
  e.require(dim < shape.size(), "names a dimension that its tensor lacks");
  return e.generate({}, [&](Point) { return shape[dim]; });
}

bool evaluateShapeOp(Evaluation &e) {
  TypeSwitch<Operation *>(e.op)
      .Case<ConstantOp, FullOp, FullLikeOp, IotaOp, ReshapeOp, ExpandOp,
            ExpandAsOp, PermuteOp, FlipOp, SliceOp, SliceScatterOp, ConcatOp,
            PadOp, AsStridedOp, tensor::CastOp, tensor::DimOp>(
          [&](auto op) { e.yield(evaluate(e, op)); })
      .Case<ReshapeAsOp, ViewAsOp>([&](auto op) {
        e.yield(reshape(e, op.getInput(), e.get(op.getOther()).shape));
      })
      .Case([&](arith::ConstantOp op) {
        if (auto elements = dyn_cast<ElementsAttr>(op.getValue()))
          e.yield(readConstant(e, elements));
      });
  return !e.results.empty();
}

} // namespace tenon::interpreter
