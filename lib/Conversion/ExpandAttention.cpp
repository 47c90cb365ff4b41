// Attention as two matmuls around a softmax. Fusion makes one kernel of them,
// in which a tile of scores stays in cache. Its gradients need the scores
// whole.

#include "Expansions.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
using namespace mlir;

namespace tenon {

static constexpr double kHidden = -std::numeric_limits<double>::infinity();

namespace {
/// The loops of each linalg op are the batch, the queries, and then one or two
/// more.
class AttentionExpansion {
public:
  AttentionExpansion(LinalgBuilder &b, auto op)
      : b(b), mask(op.getMask()), scale(op.getScale()),
        isCausal(op.getCausal()), type(scale.getType()),
        rows(toIndices(b, op.getSizes())) {
    values = rows.pop_back_val();
    features = rows.pop_back_val();
    keys = rows.pop_back_val();
    queryLoop = rows.size() - 1;
  }

  Value run(structured::AttentionOp op);
  SmallVector<Value> run(structured::AttentionGradOp op);

private:
  /// The softmax is `exponentials * inverse`, of which the second has one
  /// element for each query.
  struct Softmax {
    Value exponentials, inverse;
  };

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
  Value mapRows(Value vector, function_ref<Term(Term)> compute);
  Value mapMatrix(Index columns, Value matrix, Value vector,
                  function_ref<Term(Term, Term)> compute);
  Value adjustScores(Value scores);
  Softmax takeSoftmax(Value scores);

  LinalgBuilder &b;
  Value mask, scale;
  bool isCausal;
  Type type;
  /// The sizes of the batch, and the number of queries.
  Indices rows;
  Index keys, features, values;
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
  if (isCausal)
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
  if (mask)
    inputs.push_back(read(mask, {0, 1}));
  auto adjust = [&](ValueRange elements) -> Parts {
    Term score = Term(b, elements[0]) * Term(b, scale);
    if (mask)
      score = score + Term(b, elements[1]);
    if (!isCausal)
      return {score};
    Index query = b.getLoopIndex(queryLoop),
          key = b.getLoopIndex(queryLoop + 1);
    return {Term(b, compare(b, arith::CmpIPredicate::sge, query, key))
                .choose(score, kHidden)};
  };
  return markCausal(b.map(withColumns(keys), type, inputs, adjust).parts[0], 1);
}

Value AttentionExpansion::mapRows(Value vector,
                                  function_ref<Term(Term)> compute) {
  auto body = [&](ValueRange element) -> Parts {
    return {compute({b, element[0]})};
  };
  return b.map(rows, type, read(vector, 0), body).parts[0];
}

Value AttentionExpansion::mapMatrix(Index columns, Value matrix, Value vector,
                                    function_ref<Term(Term, Term)> compute) {
  auto body = [&](ValueRange pair) -> Parts {
    return {compute({b, pair[0]}, {b, pair[1]})};
  };
  return b
      .map(withColumns(columns), type, {read(matrix, {0, 1}), read(vector, 0)},
           body)
      .parts[0];
}

AttentionExpansion::Softmax AttentionExpansion::takeSoftmax(Value scores) {
  scores = adjustScores(markCausal(scores, 1));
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
  return {weights, inverse};
}

Value AttentionExpansion::run(structured::AttentionOp op) {
  auto [weights, inverse] = takeSoftmax(
      multiply(keys, read(op.getQuery(), {0, 2}), read(op.getKey(), {1, 2})));
  Value mixed = markCausal(
      multiply(values, read(weights, {0, 2}), read(op.getValue(), {2, 1})), 2);
  return mapMatrix(values, mixed, inverse,
                   [](Term x, Term y) { return x * y; });
}

SmallVector<Value> AttentionExpansion::run(structured::AttentionGradOp op) {
  auto at = [&](Value tensor, ArrayRef<unsigned> loops) {
    return Input{tensor, llvm::map_to_vector(loops, [&](unsigned loop) {
                   return b.getAffineDimExpr(loop);
                 })};
  };
  // The sum of transpose(matrix) @ other over the heads that share a key.
  auto gather = [&](Value matrix, Value other, Index columns) {
    return b.reduce({rows[0], rows[1], keys, columns}, b.getLoops(0, 4), 6,
                    {at(matrix, {0, 1, 4, 5, 2}), at(other, {0, 1, 4, 5, 3})},
                    {makeConstant(b, type, 0), [&](ValueRange pair, Value sum) {
                       return b.multiplyAdd(pair, sum, type);
                     }});
  };
  auto combineMatrices = [&](Value lhs, Value rhs) {
    auto body = [&](ValueRange pair) -> Parts {
      return {Term(b, pair[0]) * Term(b, pair[1])};
    };
    return b
        .map(withColumns(keys), type, {read(lhs, {0, 1}), read(rhs, {0, 1})},
             body)
        .parts[0];
  };

  auto [exponentials, inverse] = takeSoftmax(multiply(
      keys, read(op.getQuery(), {0, 2}), at(op.getKey(), {0, 1, 4, 5})));
  Value weights = mapMatrix(keys, exponentials, inverse,
                            [](Term x, Term y) { return x * y; });
  Value ofWeights = multiply(keys, read(op.getGrad(), {0, 2}),
                             at(op.getValue(), {0, 1, 4, 5}));
  Value mean = reduceKeys(combineMatrices(weights, ofWeights), 0,
                          [](Term x, Term y) { return x + y; });
  Value ofScores = combineMatrices(
      weights, mapMatrix(keys, ofWeights, mean, [&](Term x, Term y) {
        return (x - y) * Term(b, scale);
      }));
  return {
      multiply(features, read(ofScores, {0, 2}), at(op.getKey(), {0, 1, 5, 4})),
      gather(ofScores, op.getQuery(), features),
      gather(weights, op.getGrad(), values)};
}

Value expand(LinalgBuilder &b, structured::AttentionOp op) {
  return AttentionExpansion(b, op).run(op);
}

structured::AttentionGradOp widen(structured::AttentionGradOp op) {
  Type narrow = getElementTypeOrSelf(op.getQuery()),
       wide = op.getScale().getType();
  if (narrow == wide)
    return op;
  Operation *before = op->getPrevNode();
  LinalgBuilder b(op.getLoc(), op);
  auto convert = [&](Value tensor, Type element) {
    Indices sizes = toIndices(b, tensor::getMixedSizes(b, b.getLoc(), tensor));
    auto body = [&](ValueRange each) -> Parts {
      return {convertScalarToDtype(b, b.getLoc(), each[0], element,
                                   /*isUnsignedCast=*/false)};
    };
    return b.createOrFold<tensor::CastOp>(
        getTensorType(tensor).clone(element),
        b.map(sizes, element, Input{tensor, b.getLoops(0, sizes.size())}, body)
            .parts[0]);
  };
  SmallVector<Value> operands = op->getOperands();
  for (Value &operand : llvm::MutableArrayRef(operands).take_front(4))
    operand = convert(operand, wide);
  auto widened =
      clone(b, op, TypeRange(ValueRange(operands).slice(1, 3)), operands);
  for (auto [result, computed] :
       llvm::zip(op->getResults(), widened->getResults()))
    result.replaceAllUsesWith(convert(computed, narrow));
  LinalgBuilder::inheritDevice(op, before);
  op.erase();
  return widened;
}

SmallVector<Value> expand(LinalgBuilder &b, structured::AttentionGradOp op) {
  return AttentionExpansion(b, op).run(op);
}

} // namespace tenon
