// Matmuls and attention.

#include "tenon/Dialect/Ops.h"

using namespace mlir;

namespace tenon {

static FailureOr<Shape> inferProduct(ArrayRef<int64_t> lhs,
                                     ArrayRef<int64_t> rhs,
                                     Inference &inference) {
  if (failed(inference.require(!lhs.empty() && !rhs.empty(),
                               "cannot multiply a 0-d tensor")))
    return failure();
  auto batchOf = [](ArrayRef<int64_t> shape) {
    return shape.drop_back(std::min<size_t>(shape.size(), 2));
  };
  int64_t rows = rhs[batchOf(rhs).size()];
  if (!mayEqual(lhs.back(), rows))
    return inference.require(
        false, "cannot multiply shapes " + formatShape(lhs) + " and " +
                   formatShape(rhs) + ": the inner sizes " + Twine(lhs.back()) +
                   " and " + Twine(rows) + " differ");
  Shape shape(batchOf(lhs));
  if (failed(inference.broadcast(shape, batchOf(rhs))))
    return failure();
  if (lhs.size() > 1)
    shape.push_back(lhs[lhs.size() - 2]);
  if (rhs.size() > 1)
    shape.push_back(rhs.back());
  return shape;
}

static FailureOr<Shape> inferProduct(Value lhs, Value rhs,
                                     Inference &inference) {
  if (failed(inference.checkSameDtype({lhs, rhs})) ||
      failed(inference.checkDomain("operands", lhs, Domain::Numeric)))
    return failure();
  return inferProduct(getShapeOf(lhs.getType()), getShapeOf(rhs.getType()),
                      inference);
}

LogicalResult MatmulOp::infer(Adaptor op, Inference &inference) {
  FailureOr<Shape> shape = inferProduct(op.getLhs(), op.getRhs(), inference);
  if (failed(shape))
    return failure();
  Type dtype = getDtype(op.getLhs());
  return inference.yield(*shape,
                         op.getAccumulator() ? getComputeDtype(dtype) : dtype);
}

template <typename Adaptor>
static LogicalResult inferAddProduct(Adaptor op, size_t rank,
                                     Inference &inference) {
  ArrayRef<int64_t> lhs = getShapeOf(op.getLhs().getType());
  ArrayRef<int64_t> rhs = getShapeOf(op.getRhs().getType());
  if (failed(inference.require(lhs.size() == rank && rhs.size() == rank,
                               "multiplies tensors of rank " + Twine(rank))) ||
      failed(inference.require(rank == 2 || mayEqual(lhs[0], rhs[0]),
                               "has batches of " + Twine(lhs[0]) + " and " +
                                   Twine(rhs[0]) + " matrices")) ||
      failed(inference.checkSameDtype({op.getLhs(), op.getInput()})))
    return failure();
  FailureOr<Shape> shape = inferProduct(op.getLhs(), op.getRhs(), inference);
  return success(
      succeeded(shape) &&
      succeeded(inference.checkBroadcastsTo(
          "an input", getShapeOf(op.getInput().getType()), *shape)) &&
      succeeded(inference.yield(*shape, getDtype(op.getLhs()))) &&
      succeeded(inference.checkScale("beta", op.getBeta())) &&
      succeeded(inference.checkScale("alpha", op.getAlpha())));
}

LogicalResult AddmmOp::infer(Adaptor op, Inference &inference) {
  return inferAddProduct(op, 2, inference);
}

LogicalResult BaddbmmOp::infer(Adaptor op, Inference &inference) {
  return inferAddProduct(op, 3, inference);
}

static LogicalResult checkQuantizedDtypes(QuantizedMatmulOp::Adaptor op,
                                          Inference &inference) {
  Type input = getDtype(op.getInput()), weight = getDtype(op.getWeight()),
       scale = getDtype(op.getScale());
  Type zero = op.getZeroPoint() ? getDtype(op.getZeroPoint()) : weight;
  if (!weight.isInteger(8))
    return inference.error() << "needs a weight of i8 or ui8";
  if (input.isInteger(8))
    return success(
        succeeded(inference.require(
            scale.isF32() && zero == weight,
            "has an input of integers, so it needs a scale of f32 and a zero "
            "point of the weight's dtype")) &&
        succeeded(
            inference.checkSameDtype({op.getInput(), op.getInputZeroPoint()})));
  if (!input.isF32() && !input.isF16() && !input.isBF16())
    return inference.error() << "needs an input of f32, f16, bf16, i8 or ui8";
  return inference.require(
      scale == input && (zero == weight || zero == scale) &&
          !op.getInputZeroPoint(),
      "has an input of floats, so it needs a scale of that dtype, a zero point "
      "of that dtype or the weight's, and no zero point for the input");
}

LogicalResult QuantizedMatmulOp::infer(Adaptor op, Inference &inference) {
  ArrayRef<int64_t> input = getShapeOf(op.getInput().getType()),
                    weight = getShapeOf(op.getWeight().getType());
  if (failed(checkQuantizedDtypes(op, inference)) ||
      failed(inference.require(
          input.size() == 2 && weight.size() == 3 &&
              llvm::all_of(weight, [](int64_t size) { return size > 0; }),
          "needs an input of rank 2, and a weight of rank 3 with static sizes "
          "that is not empty")) ||
      failed(inference.require(input[1] == weight[1] * weight[2],
                               "needs an input with " +
                                   Twine(weight[1] * weight[2]) + " columns")))
    return failure();
  for (Value parameter : {op.getScale(), op.getZeroPoint()})
    if (parameter && getShapeOf(parameter.getType()) != weight.drop_back())
      return inference.error() << "needs a scale and a zero point of shape "
                               << formatShape(weight.drop_back());
  if (op.getInputZeroPoint() &&
      failed(inference.checkShape("an input zero point", op.getInputZeroPoint(),
                                  input[0])))
    return failure();
  return inference.yield({input[0], weight[0]},
                         Float32Type::get(op.getInput().getContext()));
}

static LogicalResult checkMask(Value mask, Type dtype, ArrayRef<int64_t> scores,
                               Inference &inference) {
  if (!mask)
    return success();
  Type own = getDtype(mask);
  if (!own.isInteger(1) && !own.isF32() && own != dtype)
    return inference.error()
           << "needs a mask that is bool, f32, or of the query's dtype";
  return inference.checkBroadcastsTo("a mask", getShapeOf(mask.getType()),
                                     scores);
}

LogicalResult AttentionOp::infer(Adaptor op, Inference &inference) {
  Value query = op.getQuery(), mask = op.getMask();
  Shape keys(getShapeOf(op.getKey().getType()));
  ArrayRef<int64_t> values = getShapeOf(op.getValue().getType());
  if (failed(inference.checkSameDtype({query, op.getKey(), op.getValue()})) ||
      failed(inference.checkDomain("a query", query, Domain::Float)) ||
      failed(inference.require(
          getTensorType(query).getRank() >= 2 && keys.size() >= 2 &&
              values.size() >= 2,
          "needs a query, a key and a value of rank 2 or more")))
    return failure();

  std::swap(keys.back(), keys[keys.size() - 2]);
  FailureOr<Shape> scores =
      inferProduct(getShapeOf(query.getType()), keys, inference);
  if (failed(scores))
    return failure();
  Type dtype = getDtype(query);
  if (failed(checkMask(mask, dtype, *scores, inference)))
    return failure();
  FailureOr<Shape> shape = inferProduct(*scores, values, inference);
  if (failed(shape))
    return failure();
  return inference.yield(*shape, dtype);
}

LogicalResult AttentionGradOp::infer(Adaptor op, Inference &inference) {
  std::array<Value, 4> all{op.getQuery(), op.getKey(), op.getValue(),
                           op.getGrad()};
  if (failed(inference.checkSameDtype(all)) ||
      failed(inference.checkDomain("a query", all[0], Domain::Float)) ||
      failed(inference.require(
          llvm::all_of(
              all,
              [](Value each) { return getTensorType(each).getRank() == 4; }),
          "needs a gradient, a query, a key and a value of rank 4")))
    return failure();
  ArrayRef<int64_t> q = getShapeOf(all[0].getType()),
                    k = getShapeOf(all[1].getType()),
                    v = getShapeOf(all[2].getType());
  bool areGrouped = ShapedType::isDynamic(q[1]) ||
                    ShapedType::isDynamic(k[1]) ||
                    q[1] == q[1] / std::max<int64_t>(k[1], 1) * k[1];
  if (failed(inference.require(
          areGrouped,
          "cannot share its key's heads evenly among its query's")) ||
      failed(inference.checkShape("a key", all[1], {q[0], k[1], k[2], q[3]})) ||
      failed(
          inference.checkShape("a value", all[2], {q[0], k[1], k[2], v[3]})) ||
      failed(inference.checkShape("a gradient", all[3],
                                  {q[0], q[1], q[2], v[3]})) ||
      failed(checkMask(op.getMask(), getDtype(all[0]), {q[0], q[1], q[2], k[2]},
                       inference)))
    return failure();
  return success(llvm::all_of(ArrayRef(all).drop_back(), [&](Value each) {
    return succeeded(inference.yield(each.getType()));
  }));
}

} // namespace tenon
