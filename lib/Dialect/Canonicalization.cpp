// The decomposition of fused adds, and which op has which pattern.

#include "Identities.h"

#include "tenon/Dialect/Constants.h"
#include "tenon/Dialect/TensorBuilder.h"

using namespace mlir;

namespace tenon {

/// add(x, y, alpha) -> add(x, mul(y, alpha)), which lowers to one FMA
template <typename Op>
static LogicalResult decomposeAlpha(Op op, PatternRewriter &rewriter) {
  if (!op.getAlpha())
    return failure();
  TensorBuilder b(op, rewriter.getListener());
  Type dtype = getDtype(op.getResult());
  Attribute known = getSplatValue(op.getAlpha());
  if (known && fitsDtype(known, dtype) &&
      hasValue(convertValue(known, dtype), 1)) {
    rewriter.modifyOpInPlace(op, [&] { op.getAlphaMutable().clear(); });
    return success();
  }
  // A complex add multiplies by 1 + 0i, which the fused op does not.
  if (isa<ComplexType>(dtype))
    return failure();

  auto flags = op.getFastmath();
  if (isa<FloatType>(dtype))
    flags = flags | arith::FastMathFlags::contract;
  auto read = [&](Value value) { return b.widen(b.cast(value, dtype)); };
  Value lhs = read(op.getLhs()), rhs = read(op.getRhs());
  Value alpha = b.widen(b.argument(op.getAlpha(), dtype));
  // Eager adds the product with -alpha, and the integer 0 stays positive.
  if (isa<SubOp>(op) && isa<FloatType>(dtype) &&
      isa<IntegerType>(op.getAlpha().getType()) &&
      (!known || hasValue(known, 0)))
    alpha = b.make<NegOp>(b.make<SubOp>(b.number(0), alpha));
  Value product = MulOp::create(b, rhs, alpha, TypeAttr(), flags);
  Value sum = Op::create(b, lhs, product, Value(), TypeAttr(), flags);
  b.replace(rewriter, op, sum);
  return success();
}

/// `value` times an optional number, which is converted to its dtype.
static Value scale(TensorBuilder &b, Value value, Value factor) {
  if (!factor || hasValue(getSplatValue(factor), 1))
    return value;
  return b.make<MulOp>(value, b.argument(factor, getDtype(value)));
}

/// addcmul(x, a, b, value) -> add(x, mul(mul(a, value), b))
template <typename Combine, typename Op>
static LogicalResult decomposeFusedAdd(Op op, PatternRewriter &rewriter) {
  TensorBuilder b(op, rewriter.getListener());
  Type dtype = getDtype(op.getResult());
  auto read = [&](Value value) { return b.widen(b.cast(value, dtype)); };
  Value input = read(op.getInput());
  Value lhs = scale(b, read(op.getLhs()), op.getValue());
  Value sum = b.make<AddOp>(input, b.make<Combine>(lhs, read(op.getRhs())));
  b.replace(rewriter, op, sum);
  return success();
}

/// addmm(c, a, b, beta, alpha) -> add(mul(matmul(a, b), alpha), mul(c, beta))
template <typename Op>
static LogicalResult decomposeAddProduct(Op op, PatternRewriter &rewriter) {
  TensorBuilder b(op, rewriter.getListener());
  Type dtype = getDtype(op.getResult()), compute = getComputeDtype(dtype);
  // Unlike matmul's, these batches do not broadcast.
  if (isa<BaddbmmOp>(op))
    b.requireEqual(b.size(op.getLhs(), 0), b.size(op.getRhs(), 0),
                   "has batches of different sizes");
  Value product = MatmulOp::create(b, op.getLhs(), op.getRhs(),
                                   /*accumulator=*/compute != dtype);
  Value result = scale(b, product, op.getAlpha());

  Value beta = op.getBeta();
  Attribute known = beta ? getSplatValue(beta) : nullptr;
  if (!known || !hasValue(convertValue(known, compute), 0)) {
    // The input broadcasts to the product, never the product to the input.
    Value input = op.getInput();
    if (!getTensorType(input).hasStaticShape() ||
        !getTensorType(product).hasStaticShape())
      input = b.broadcastTo(input, product);
    Value sum = b.make<AddOp>(result, scale(b, b.widen(input), beta));
    if (beta && !known) {
      Value unread = b.make<LogicalNotOp>(b.cast(beta, compute));
      sum = b.make<WhereOp>(unread, result, sum);
    }
    result = sum;
  }
  b.replace(rewriter, op, result);
  return success();
}

LogicalResult AddcmulOp::canonicalize(AddcmulOp op, PatternRewriter &rewriter) {
  return decomposeFusedAdd<MulOp>(op, rewriter);
}

LogicalResult AddcdivOp::canonicalize(AddcdivOp op, PatternRewriter &rewriter) {
  return decomposeFusedAdd<DivOp>(op, rewriter);
}

LogicalResult AddmmOp::canonicalize(AddmmOp op, PatternRewriter &rewriter) {
  return decomposeAddProduct(op, rewriter);
}

LogicalResult BaddbmmOp::canonicalize(BaddbmmOp op, PatternRewriter &rewriter) {
  return decomposeAddProduct(op, rewriter);
}

template <typename Op, auto rewrite>
static LogicalResult asPattern(Op op, PatternRewriter &rewriter) {
  return rewrite(op, rewriter);
}

void AddOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                        MLIRContext *) {
  patterns.add(decomposeAlpha<AddOp>).add(asPattern<AddOp, dropZeroTerm>);
}

void SubOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                        MLIRContext *) {
  patterns.add(decomposeAlpha<SubOp>).add(asPattern<SubOp, dropZeroTerm>);
}

void MulOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                        MLIRContext *) {
  patterns.add(asPattern<MulOp, dropUnitScale>)
      .add(asPattern<MulOp, dropZeroScale>);
}

void DivOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                        MLIRContext *) {
  patterns.add(asPattern<DivOp, dropUnitScale>);
}

} // namespace tenon
