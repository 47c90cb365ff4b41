#include "Lowering.h"

#include "tenon/Dialect/Structured/Ops.h"

using namespace mlir;

namespace tenon {

static Value getScale(Lowering &b, AttentionOp op, Index features, Type type) {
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

void addAttentionLowerings(LoweringSet &set) { set.add(lowerAttention); }

} // namespace tenon
