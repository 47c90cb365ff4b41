#include "tenon/Dialect/Ops.h"

using namespace mlir;

namespace tenon {

static LogicalResult checkIndex(Value index, Inference &inference) {
  Type dtype = getDtype(index);
  if (dtype.isInteger(32) || dtype.isInteger(64))
    return success();
  return inference.require(false, "needs indices of dtype i32 or i64, but has "
                                  "ones of " +
                                      formatType(dtype));
}

/// `index` has the rank of `tensor` and no greater sizes, `except` aside.
static LogicalResult checkWithin(Value index, StringRef what, Value tensor,
                                 std::optional<size_t> except,
                                 Inference &inference) {
  ArrayRef<int64_t> inner = getShapeOf(index.getType());
  ArrayRef<int64_t> outer = getShapeOf(tensor.getType());
  bool fits = inner.size() == outer.size();
  for (size_t dim = 0; fits && dim < inner.size(); ++dim)
    fits = dim == except || mayEqual(inner[dim], outer[dim]) ||
           inner[dim] < outer[dim];
  return fits ? success()
              : inference.require(false, "has an index of shape " +
                                             formatShape(inner) +
                                             ", which does not fit in " + what +
                                             " of shape " + formatShape(outer));
}

template <typename Adaptor>
static LogicalResult checkGather(Adaptor op, Inference &inference) {
  return success(
      succeeded(checkIndex(op.getIndex(), inference)) &&
      succeeded(inference.checkDims(int64_t(op.getDim()), op.getInput())) &&
      succeeded(checkWithin(op.getIndex(), "an input", op.getInput(),
                            op.getDim(), inference)));
}

LogicalResult GatherOp::infer(Adaptor op, Inference &inference) {
  if (failed(checkGather(op, inference)))
    return failure();
  return inference.yield(getShapeOf(op.getIndex().getType()),
                         getDtype(op.getInput()));
}

LogicalResult ScatterOp::infer(Adaptor op, Inference &inference) {
  if (failed(checkGather(op, inference)) ||
      failed(checkWithin(op.getIndex(), "a source", op.getSource(),
                         std::nullopt, inference)) ||
      failed(inference.checkSameDtype({op.getInput(), op.getSource()})))
    return failure();
  if (std::optional<StringRef> reduce = op.getReduce())
    if (failed(inference.require(
            !op.getAccumulate() &&
                llvm::is_contained({"prod", "amax", "amin"}, *reduce),
            "either accumulates, or reduces by prod, amax or amin")) ||
        failed(
            inference.checkDomain("an input", op.getInput(), Domain::Ordered)))
      return failure();
  return inference.yield(op.getInput().getType());
}

int64_t getIndexedPosition(ArrayRef<int64_t> dims) {
  bool adjacent = dims.back() - dims.front() + 1 == int64_t(dims.size());
  return adjacent ? dims.front() : 0;
}

static FailureOr<Shape> inferIndexed(Value input, ValueRange indices,
                                     ArrayRef<int64_t> dims,
                                     Inference &inference) {
  if (failed(inference.require(!dims.empty() && dims.size() == indices.size(),
                               "needs an index, and a dimension for each")) ||
      failed(inference.checkDims(dims, input)) ||
      failed(inference.require(llvm::is_sorted(dims),
                               "needs its dimensions in rising order")))
    return failure();
  Shape common, shape;
  for (Value index : indices)
    if (failed(checkIndex(index, inference)) ||
        failed(inference.broadcast(common, getShapeOf(index.getType()))))
      return failure();
  for (auto [dim, size] : llvm::enumerate(getShapeOf(input.getType())))
    if (!llvm::is_contained(dims, int64_t(dim)))
      shape.push_back(size);
  shape.insert(shape.begin() + getIndexedPosition(dims), common.begin(),
               common.end());
  return shape;
}

LogicalResult IndexSelectOp::infer(Adaptor op, Inference &inference) {
  FailureOr<Shape> shape = inferIndexed(op.getInput(), {op.getIndex()},
                                        int64_t(op.getDim()), inference);
  if (failed(shape))
    return failure();
  return inference.yield(*shape, getDtype(op.getInput()));
}

LogicalResult IndexOp::infer(Adaptor op, Inference &inference) {
  FailureOr<Shape> shape =
      inferIndexed(op.getInput(), op.getIndices(), op.getDims(), inference);
  if (failed(shape))
    return failure();
  return inference.yield(*shape, getDtype(op.getInput()));
}

LogicalResult IndexPutOp::infer(Adaptor op, Inference &inference) {
  FailureOr<Shape> shape =
      inferIndexed(op.getInput(), op.getIndices(), op.getDims(), inference);
  if (failed(shape) ||
      failed(inference.checkSameDtype({op.getInput(), op.getSource()})) ||
      failed(inference.checkBroadcastsTo(
          "a source", getShapeOf(op.getSource().getType()), *shape)))
    return failure();
  return inference.yield(op.getInput().getType());
}

} // namespace tenon
