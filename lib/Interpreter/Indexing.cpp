#include "Evaluation.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tenon::interpreter {

namespace {
/// The position in a tensor that each point of `shape` stands for.
struct Places {
  Shape shape;
  std::function<int64_t(Point)> locate;
};
} // namespace

static int64_t checkIndex(Evaluation &e, Element given, int64_t size,
                          bool wraps) {
  int64_t index = given.getInteger();
  index += wraps && index < 0 ? size : 0;
  e.require(0 <= index && index < size,
            "has an index that is out of range: " + Twine(given.getInteger()) +
                ", for a dimension of size " + Twine(size),
            TenonIndexError);
  return e.error ? 0 : index;
}

static Places placeElements(Evaluation &e, auto op) {
  const Tensor &input = e.get(op.getInput()), &index = e.get(op.getIndex());
  int64_t dim = op.getDim();
  for (int64_t other = 0; other < input.getRank(); ++other)
    e.require(other == dim || index.shape[other] <= input.shape[other],
              "has an index that is larger than its input");
  return {index.shape, [&, dim](Point point) {
            Shape place(point);
            place[dim] =
                checkIndex(e, index.at(point), input.shape[dim], false);
            return input.locate(place);
          }};
}

static Places placeSlices(Evaluation &e, const Tensor &input,
                          ValueRange operands, const Shape &dims, bool wraps) {
  Tensors indices;
  Shape common, shape;
  for (Value operand : operands)
    common = e.broadcast(common, indices.emplace_back(e.get(operand)).shape);
  for (int64_t dim = 0; dim < input.getRank(); ++dim)
    if (!llvm::is_contained(dims, dim))
      shape.push_back(input.shape[dim]);
  bool areAdjacent = dims.back() - dims.front() + 1 == int64_t(dims.size());
  int64_t first = areAdjacent ? dims.front() : 0;
  shape.insert(shape.begin() + first, common.begin(), common.end());
  return {shape, [=, &e, &input](Point point) {
            Point own = point.slice(first, common.size());
            Shape place(point.take_front(first));
            llvm::append_range(place, point.drop_front(first + own.size()));
            for (auto [dim, index] : llvm::zip(dims, indices))
              place.insert(
                  place.begin() + dim,
                  checkIndex(e, index.at(own), input.shape[dim], wraps));
            return input.locate(place);
          }};
}

static Tensor gatherFrom(Evaluation &e, const Tensor &input,
                         const Places &places) {
  return e.generate(places.shape, [&](Point point) {
    int64_t position = places.locate(point);
    return e.error ? 0 : input[position];
  });
}

/// `reduce` is "sum", one that the op names, or empty.
static Tensor scatterTo(Evaluation &e, auto op, const Places &places,
                        StringRef reduce) {
  Tensor result = e.copy(e.get(op.getInput()));
  const Tensor &source = e.get(op.getSource());
  e.forEach(places.shape, [&](Point point) {
    int64_t position = places.locate(point);
    if (e.error)
      return;
    Element old = result[position], given = source.at(point);
    result.set(position, reduce == "sum"    ? old + given
                         : reduce == "prod" ? old * given
                         : reduce == "amax" ? greater(old, given)
                         : reduce == "amin" ? lesser(old, given)
                                            : given);
  });
  return result;
}

static Tensor evaluate(Evaluation &e, GatherOp op) {
  return gatherFrom(e, e.get(op.getInput()), placeElements(e, op));
}

static Tensor evaluate(Evaluation &e, ScatterOp op) {
  Places places = placeElements(e, op);
  for (auto [size, own] : llvm::zip(places.shape, e.get(op.getSource()).shape))
    e.require(size <= own, "has an index that is larger than its source");
  return scatterTo(e, op, places,
                   op.getAccumulate() ? "sum" : op.getReduce().value_or(""));
}

static Tensor evaluate(Evaluation &e, IndexSelectOp op) {
  const Tensor &input = e.get(op.getInput());
  Value index = op.getIndex();
  return gatherFrom(
      e, input, placeSlices(e, input, index, {int64_t(op.getDim())}, false));
}

static Places placeSlices(Evaluation &e, auto op) {
  return placeSlices(e, e.get(op.getInput()), op.getIndices(),
                     Shape(op.getDims()), true);
}

static Tensor evaluate(Evaluation &e, IndexOp op) {
  return gatherFrom(e, e.get(op.getInput()), placeSlices(e, op));
}

static Tensor evaluate(Evaluation &e, IndexPutOp op) {
  Places places = placeSlices(e, op);
  e.requireBroadcasts(e.get(op.getSource()).shape, places.shape);
  return scatterTo(e, op, places, op.getAccumulate() ? "sum" : "");
}

bool evaluateIndexing(Evaluation &e) {
  TypeSwitch<Operation *>(e.op)
      .Case<GatherOp, ScatterOp, IndexSelectOp, IndexOp, IndexPutOp>(
          [&](auto op) { e.yield(evaluate(e, op)); });
  return !e.results.empty();
}

} // namespace tenon::interpreter
