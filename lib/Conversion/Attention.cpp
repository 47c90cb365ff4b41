#include "Lowering.h"

#include "tenon/Dialect/Structured/Ops.h"

using namespace mlir;

namespace tenon {

static Value getScale(Lowering &b, auto op, Index features, Type type) {
  if (std::optional<APFloat> scale = op.getScale())
    return makeConstant(b, type, scale->convertToDouble());
  if (std::optional<int64_t> known = features.getConstant())
    return makeConstant(b, type, 1 / std::sqrt(double(*known)));
  Type precise = b.hasF64 ? b.getF64Type() : type;
  Term root = Term(b, features.get(b))
                  .convert<arith::IndexCastOp>(b.getI64Type())
                  .convert<arith::SIToFPOp>(precise)
                  .apply<math::SqrtOp>();
  return convertScalar(b, {root.like(1) / root}, precise, type)[0];
}

/// What the mask adds to the scores.
static Planes getAddend(Lowering &b, const Planes &mask, Type type) {
  if (!mask.dtype.isInteger(1))
    return b.cast(mask, type);
  return b.map(
      mask.sizes, type, b.read(mask, mask.sizes),
      [&](ValueRange stored) -> Parts {
        Term isVisible(b, fromStorage(b, stored[0], mask.dtype));
        return {isVisible.choose(makeConstant(b, type, 0),
                                 -std::numeric_limits<double>::infinity())};
      });
}

static LogicalResult lowerAttention(Lowering &b, AttentionOp op) {
  Planes query = b.get(op.getQuery()), key = b.get(op.getKey()),
         value = b.get(op.getValue());
  auto getBatch = [](const Planes &matrix) {
    return ArrayRef(matrix.sizes).drop_back(2);
  };
  auto getRows = [](const Planes &matrix) {
    return matrix.sizes[matrix.getRank() - 2];
  };
  Index queries = getRows(query), keys = getRows(key),
        features = query.sizes.back();
  b.requireEqual(features, key.sizes.back(), "has inner sizes that differ");
  b.requireEqual(keys, getRows(value), "has inner sizes that differ");
  Indices batch =
      b.broadcast(b.broadcast(getBatch(query), getBatch(key)), getBatch(value));
  auto withBatch = [&](ArrayRef<Index> inner) {
    Indices sizes = batch;
    llvm::append_range(sizes, inner);
    return sizes;
  };
  // Afterwards an operand broadcasts only along dimensions of static size 1.
  auto broadcast = [&](const Planes &operand, ArrayRef<Index> inner) {
    return b.read(operand, withBatch(inner))[0].tensor;
  };
  auto broadcastBatch = [&](const Planes &matrix) {
    return broadcast(matrix, ArrayRef(matrix.sizes).take_back(2));
  };

  Type computed = getComputeDtype(query.dtype);
  Value q = broadcastBatch(query), k = broadcastBatch(key),
        v = broadcastBatch(value);
  Value mask = op.getMask()
                   ? broadcast(getAddend(b, b.get(op.getMask()), computed),
                               {queries, keys})
                   : Value();
  Value scale = getScale(b, op, features, computed);
  Indices shape = withBatch({queries, value.sizes.back()});
  auto [known, dynamic] = decomposeMixedValues(
      foldAll(b, withBatch({queries, keys, features, value.sizes.back()})));
  Value result = structured::AttentionOp::create(
      b,
      RankedTensorType::get(decomposeMixedValues(foldAll(b, shape)).first,
                            computed),
      q, k, v, mask, scale, dynamic, known, op.getCausal());
  return b.replace(b.cast({{result}, shape, computed}, query.dtype));
}

static LogicalResult lowerAttentionGrad(Lowering &b, AttentionGradOp op) {
  Planes query = b.get(op.getQuery()), key = b.get(op.getKey()),
         value = b.get(op.getValue());
  Index batch = query.sizes[0], heads = key.sizes[1], queries = query.sizes[2],
        keys = key.sizes[2], features = query.sizes[3], values = value.sizes[3];
  Index sharers = query.sizes[1].is(heads) ? 1 : query.sizes[1] / max(heads, 1);
  b.requireEqual(query.sizes[1], heads * sharers,
                 "cannot share its key's heads evenly among its query's");
  Type computed = getComputeDtype(query.dtype);
  auto prepare = [&](const Planes &operand, ArrayRef<Index> sizes) {
    for (auto [own, size] : llvm::zip_equal(operand.sizes, sizes))
      b.requireEqual(size, own, "has operands whose sizes differ");
    return Planes{operand.parts, Indices(sizes), operand.dtype};
  };
  auto group = [&](const Planes &rows) {
    return b.reshape(rows, {batch, heads, sharers, queries, rows.sizes[3]})
        .parts[0];
  };
  Value g = group(
      prepare(b.get(op.getGrad()), {batch, query.sizes[1], queries, values}));
  Value q = group(query);
  Value k = prepare(key, {batch, heads, keys, features}).parts[0];
  Value v = prepare(value, {batch, heads, keys, values}).parts[0];
  Value mask = op.getMask()
                   ? group(b.copy(getAddend(b, b.get(op.getMask()), computed),
                                  {batch, query.sizes[1], queries, keys}))
                   : Value();
  if (b.hasRefused())
    return failure();
  Value scale = getScale(b, op, features, computed);
  auto [known, dynamic] = decomposeMixedValues(
      foldAll(b, {batch, heads, sharers, queries, keys, features, values}));
  auto grads = structured::AttentionGradOp::create(
      b, q.getType(), k.getType(), v.getType(), g, q, k, v, mask, scale,
      dynamic, known, op.getCausal());
  Planes ofQuery{{grads.getQueryGrad()},
                 {batch, heads, sharers, queries, features},
                 query.dtype};
  SmallVector<Planes, 3> results{
      b.reshape(ofQuery, query.sizes),
      {{grads.getKeyGrad()}, key.sizes, query.dtype},
      {{grads.getValueGrad()}, value.sizes, query.dtype}};
  return b.replace(results);
}

void addAttentionLowerings(LoweringSet &set) {
  set.add(lowerAttention).add(lowerAttentionGrad);
}

} // namespace tenon
