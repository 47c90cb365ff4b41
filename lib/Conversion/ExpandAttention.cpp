// Attention as two matmuls around a softmax. Fusion makes one kernel of them,
// in which a tile of scores stays in cache.

#include "Expansions.h"

using namespace mlir;

namespace tenon {

static constexpr double kHidden = -std::numeric_limits<double>::infinity();

namespace {
/// The loops of each linalg op are the batch, the queries, and then one or two
/// more.
class AttentionExpansion {
public:
  AttentionExpansion(LinalgBuilder &b, structured::AttentionOp op)
      : b(b), op(op), type(op.getType().getElementType()),
        rows(toIndices(b, op.getSizes())) {
    values = rows.pop_back_val();
    rows.pop_back();
    keys = rows.pop_back_val();
    queryLoop = rows.size() - 1;
  }

  Value run();

private:
  Indices withColumns(Index columns) const {
    Indices sizes = rows;
    sizes.push_back(columns);
    return sizes;
  }
  /// A tensor that is indexed by the batch, and then by the loops that lie
  /// `steps` after the queries'.
  Input read(Value tensor, ArrayRef<unsigned> steps);
  /// The op that made `result` has the keys in the loop `step` after the
  /// queries'.
  Value markCausal(Value result, unsigned step);
  Value multiply(Index columns, const Input &lhs, const Input &rhs);
  Value reduceKeys(Value matrix, double identity,
                   function_ref<Term(Term, Term)> combine);
  Value adjustScores(Value scores);

  LinalgBuilder &b;
  structured::AttentionOp op;
  Type type;
  /// The sizes of the batch, and the number of queries.
  Indices rows;
  Index keys, values;
  unsigned queryLoop;
};
} // namespace

Input AttentionExpansion::read(Value tensor, ArrayRef<unsigned> steps) {
  SmallVector<AffineExpr> loops = b.getLoops(0, queryLoop);
  for (unsigned step : steps)
    loops.push_back(b.getAffineDimExpr(queryLoop + step));
  ArrayRef<int64_t> shape = getTensorType(tensor).getShape();
  Input input{tensor, llvm::to_vector(ArrayRef(loops).take_back(shape.size()))};
  // The reduction loop of a matmul takes its size from the operands.
  for (auto [index, size] : llvm::zip(input.indices, shape))
    if (size == 1 && !index.isFunctionOfDim(queryLoop + 2))
      index = b.getAffineConstantExpr(0);
  return input;
}

Value AttentionExpansion::markCausal(Value result, unsigned step) {
  if (op.getCausal())
    result.getDefiningOp()->setDiscardableAttr(
        kCausalAttr, b.getDenseI64ArrayAttr({queryLoop, queryLoop + step}));
  return result;
}

Value AttentionExpansion::multiply(Index columns, const Input &lhs,
                                   const Input &rhs) {
  auto accumulate = [&](ValueRange elements, Value sum) {
    Parts factors(elements);
    for (Value &factor : factors)
      if (factor.getType() != type)
        factor = arith::ExtFOp::create(b, type, factor);
    return b.multiplyAdd(factors, sum, type);
  };
  return b.reduce(withColumns(columns), b.getLoops(0, queryLoop + 2),
                  queryLoop + 3, {lhs, rhs},
                  {makeConstant(b, type, 0), accumulate});
}

Value AttentionExpansion::reduceKeys(Value matrix, double identity,
                                     function_ref<Term(Term, Term)> combine) {
  auto accumulate = [&](ValueRange element, Value accumulator) -> Value {
    return combine({b, accumulator}, {b, element[0]});
  };
  return markCausal(b.reduce(rows, b.getLoops(0, queryLoop + 1), queryLoop + 2,
                             Input{matrix, b.getLoops(0, queryLoop + 2)},
                             {makeConstant(b, type, identity), accumulate}),
                    1);
}

/// Scales the scores, and applies both masks.
Value AttentionExpansion::adjustScores(Value scores) {
  Inputs inputs{read(scores, {0, 1})};
  if (op.getMask())
    inputs.push_back(read(op.getMask(), {0, 1}));
  auto adjust = [&](ValueRange elements) -> Parts {
    Term score = Term(b, elements[0]) * Term(b, op.getScale());
    if (op.getMask())
      score = score + Term(b, elements[1]);
    if (!op.getCausal())
      return {score};
    Index query = b.getLoopIndex(queryLoop),
          key = b.getLoopIndex(queryLoop + 1);
    return {Term(b, compare(b, arith::CmpIPredicate::sge, query, key))
                .choose(score, kHidden)};
  };
  return markCausal(b.map(withColumns(keys), type, inputs, adjust).parts[0], 1);
}

Value AttentionExpansion::run() {
  auto mapRows = [&](Value vector, function_ref<Term(Term)> compute) {
    auto body = [&](ValueRange element) -> Parts {
      return {compute({b, element[0]})};
    };
    return b.map(rows, type, read(vector, 0), body).parts[0];
  };
  auto mapMatrix = [&](Index columns, Value matrix, Value vector,
                       function_ref<Term(Term, Term)> compute) {
    auto body = [&](ValueRange pair) -> Parts {
      return {compute({b, pair[0]}, {b, pair[1]})};
    };
    return b
        .map(withColumns(columns), type,
             {read(matrix, {0, 1}), read(vector, 0)}, body)
        .parts[0];
  };

  Value scores = adjustScores(markCausal(
      multiply(keys, read(op.getQuery(), {0, 2}), read(op.getKey(), {1, 2})),
      1));
  // A row with every key hidden has weights of 0, and a sum that counts as 1.
  Value peak = reduceKeys(scores, kHidden, [](Term x, Term y) {
    return x.apply<arith::MaximumFOp>(y);
  });
  peak = mapRows(peak, [](Term x) { return x.eq(kHidden).choose(0.0, x); });
  Value weights = markCausal(
      mapMatrix(keys, scores, peak,
                [](Term x, Term y) { return (x - y).apply<math::ExpOp>(); }),
      1);
  Value sum = reduceKeys(weights, 0, [](Term x, Term y) { return x + y; });
  Value inverse = mapRows(
      sum, [](Term x) { return x.like(1) / x.apply<arith::MaximumFOp>(1.0); });
  Value mixed = markCausal(
      multiply(values, read(weights, {0, 2}), read(op.getValue(), {2, 1})), 2);
  return mapMatrix(values, mixed, inverse,
                   [](Term x, Term y) { return x * y; });
}

Value expand(LinalgBuilder &b, structured::AttentionOp op) {
  return AttentionExpansion(b, op).run();
}

} // namespace tenon
