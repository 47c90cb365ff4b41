// Grouped-query attention, as models spell it: each head of the keys and the
// values is repeated for the heads of the query that share it. The op
// broadcasts, so the copies can go.

#include "tenon/Dialect/TensorBuilder.h"

using namespace mlir;

namespace tenon {

static SmallVector<OpFoldResult> getStatedSizes(auto op) {
  return getMixedValues(op.getStaticSizes(), op.getSizes(), op.getContext());
}

/// For `reshape(expand([B, H, 1, S, E] -> [B, H, G, S, E]) -> [B, H * G, S,
/// E])`, the `expand`.
static ExpandOp matchRepeatedHeads(Value operand) {
  auto merge = operand.getDefiningOp<ReshapeOp>();
  auto repeat = merge ? merge.getInput().getDefiningOp<ExpandOp>() : nullptr;
  if (!repeat || merge.getType().getRank() != 4 ||
      repeat.getType().getRank() != 5)
    return {};
  SmallVector<OpFoldResult> sizes = getStatedSizes(repeat);
  ArrayRef<int64_t> known = repeat.getStaticSizes(),
                    source = getShapeOf(repeat.getInput().getType());
  if (known[1] <= 0 || known[2] <= 1 || source.size() != 5 || source[2] != 1)
    return {};
  sizes.erase(sizes.begin() + 2);
  sizes[1] = getAsIndexOpFoldResult(operand.getContext(), known[1] * known[2]);
  return isEqualConstantIntOrValueArray(sizes, getStatedSizes(merge)) ? repeat
                                                                      : nullptr;
}

/// attention(q, repeat(k), repeat(v)) -> reshape(attention(reshape(q), k, v))
LogicalResult AttentionOp::canonicalize(AttentionOp op,
                                        PatternRewriter &rewriter) {
  ExpandOp key = matchRepeatedHeads(op.getKey()),
           value = matchRepeatedHeads(op.getValue());
  if (!key || !value || op.getQuery().getType().getRank() != 4)
    return failure();
  ArrayRef<int64_t> split = key.getStaticSizes().slice(1, 2);
  int64_t heads = split[0] * split[1];
  auto countHeads = [](Value operand) {
    ArrayRef<int64_t> shape = getShapeOf(operand.getType());
    return shape.size() < 3 ? 1 : shape.end()[-3];
  };
  if (value.getStaticSizes().slice(1, 2) != split ||
      countHeads(op.getQuery()) != heads ||
      (op.getMask() && ShapedType::isDynamic(countHeads(op.getMask()))))
    return failure();

  TensorBuilder b(op, rewriter.getListener());
  auto group = [&](Value operand) {
    if (!operand || getTensorType(operand).getRank() < 3)
      return operand;
    SmallVector<OpFoldResult> sizes = b.sizes(operand);
    bool isShared = countHeads(operand) == 1;
    sizes.end()[-3] = b.getIndexAttr(isShared ? 1 : split[1]);
    sizes.insert(sizes.end() - 3, b.getIndexAttr(isShared ? 1 : split[0]));
    return b.reshape(operand, sizes);
  };
  auto once = [&](ExpandOp repeat) {
    SmallVector<OpFoldResult> sizes = getStatedSizes(repeat);
    sizes[2] = b.getIndexAttr(1);
    return b.expand(repeat.getInput(), sizes);
  };
  std::array operands{group(op.getQuery()), once(key), once(value),
                      group(op.getMask())};
  Value grouped =
      AttentionOp::create(b, operands[0], operands[1], operands[2], operands[3],
                          op.getCausal(), op.getScaleAttr());
  SmallVector<OpFoldResult> sizes = b.sizes(grouped);
  sizes.erase(sizes.begin() + 2);
  sizes[1] = b.getIndexAttr(heads);
  b.replace(rewriter, op, b.reshape(grouped, sizes));
  return success();
}

} // namespace tenon
