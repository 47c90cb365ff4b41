// The gradients of attention on tensor cores, with no score in memory and no
// atomics. With the weights P, and dP = grad @ value^T:
//
//   dS = P * (dP - mean) * scale, where mean = sum(P * dP) over the keys
//   dQuery = dS @ key,  dKey = dS^T @ query,  dValue = P^T @ grad
//
// In the first launch a block keeps 64 queries. It passes over the keys once
// for their softmax and their mean, and once for dQuery. In the second a block
// keeps 64 keys, and passes over the queries of each head that shares them.

#include "AttentionTiles.h"
#include "Schedules.h"

using namespace mlir;

namespace tenon::cuda {

/// The words in memory for each query, of which the last is padding.
static constexpr int64_t kStatisticWords = 4;

namespace {
/// What the first launch finds for a query.
struct Statistics {
  Term shift, inverse, mean;
};

class AttentionGradSchedule {
public:
  AttentionGradSchedule(Emitter &b, kernel::AttentionGradOp op);
  void emit();

private:
  Index locateStatistics(ArrayRef<Index> head, Index row) const {
    return (linearize(head, headCounts) * query.count + row) * kStatisticWords;
  }
  /// Turns scores into P, and dP into dS.
  void differentiate(Values &scores, Values &grads,
                     function_ref<Statistics(size_t)> getStatistics);
  void emitForQueries(ArrayRef<Index> head, Index firstQuery);
  void emitForKeys(ArrayRef<Index> keyHead, Index firstKey);

  Emitter &b;
  /// The batch, the heads of the key, and the heads that share each.
  Indices headCounts;
  Rows grad, query, key, value, queryGrad, keyGrad, valueGrad;
  ScoreRule rule;
  int64_t stepLength;
  Value statistics;
};
} // namespace

AttentionGradSchedule::AttentionGradSchedule(Emitter &b,
                                             kernel::AttentionGradOp op)
    : b(b), headCounts(
                toIndices(b, {op.getBatch(), op.getHeads(), op.getSharers()})) {
  Index queries(b, op.getQueries()), keys(b, op.getKeys());
  int64_t features = estimate(Index(b, op.getFeatures())),
          values = estimate(Index(b, op.getValues()));
  grad = {View::read(b, op.getGrad()), queries, values};
  query = {View::read(b, op.getQuery()), queries, features};
  key = {View::read(b, op.getKey()), keys, features};
  value = {View::read(b, op.getValue()), keys, values};
  queryGrad = {View::read(b, op.getQueryGrad()), queries, features};
  keyGrad = {View::read(b, op.getKeyGrad()), keys, features};
  valueGrad = {View::read(b, op.getValueGrad()), keys, values};
  rule = {queries, keys, op.getScale(),
          op.getMask() ? View::read(b, op.getMask()) : View(), op.getCausal()};
  // dKey, dValue, a step's scores and its dP must fit the registers together.
  stepLength = features + values <= 64    ? 64
               : features + values <= 160 ? 32
                                          : 16;
}

void AttentionGradSchedule::differentiate(
    Values &scores, Values &grads,
    function_ref<Statistics(size_t)> getStatistics) {
  for (auto [index, score, each] : llvm::enumerate(scores, grads)) {
    auto [shift, inverse, mean] = getStatistics(index);
    Term weight = exponentiate(Term(b, score) - shift) * inverse;
    score = weight;
    each = weight * ((Term(b, each) - mean) * Term(b, rule.scale));
  }
}

void AttentionGradSchedule::emitForQueries(ArrayRef<Index> head,
                                           Index firstQuery) {
  KeptTile queries(b, query, head, firstQuery),
      grads(b, grad, head, firstQuery);
  StreamedTile keys(b, key, head.drop_back(), stepLength),
      values(b, value, head.drop_back(), stepLength);
  Index steps = ceilDiv(rule.countKeys(firstQuery + kKeptRows), stepLength);
  auto multiply = [&](Index step) {
    Values products = keys.multiplyTransposed(
        step, [&](int64_t k) { return queries.load(k); });
    Values scores =
        rule.apply(b, products, head, firstQuery, step * stepLength);
    return std::pair(scores, values.multiplyTransposed(step, [&](int64_t k) {
      return grads.load(k);
    }));
  };

  // Each row has two accumulators of P * dP.
  auto addMeans = [&](Index step, ValueRange carried) {
    auto [weights, ofWeights] = multiply(step);
    RunningSoftmax softmax(b, carried);
    softmax.update(weights);
    for (auto [index, weight, each] : llvm::enumerate(weights, ofWeights)) {
      Value &sum = softmax.accumulators[index % kFragmentResults];
      sum = math::FmaOp::create(b, weight, each, sum);
    }
    return softmax.pack();
  };
  RunningSoftmax softmax(
      b, Stream(b, keys, values, 0, steps)
             .run(RunningSoftmax::start(b, kFragmentColumns), addMeans));
  SmallVector<Statistics, 2> found;
  for (int64_t own : {0, 1}) {
    ArrayRef<Value> sums = ArrayRef(softmax.accumulators).slice(2 * own, 2);
    Term shift = softmax.getShift(own), inverse = softmax.getInverse(own),
         mean = softmax.sumLanes(Term(b, sums[0]) + Term(b, sums[1])) * inverse;
    found.push_back({shift, inverse, mean});
    Index row = firstQuery + locateAccumulator(b, 2 * own).first;
    b.branch(b.both(b.isLess(row, query.count), b.isMultiple(b.getThread(), 4)),
             [&] {
               b.store(b.getMemory(statistics), locateStatistics(head, row),
                       Values{shift, inverse, mean, mean});
             });
  }

  auto addGradient = [&](Index step, ValueRange carried) {
    auto [scores, ofScores] = multiply(step);
    differentiate(scores, ofScores,
                  [&](size_t index) { return found[getRowOf(index)]; });
    Values sums = carried;
    keys.accumulate(step, ofScores, sums);
    return sums;
  };
  b.barrier();
  storeAccumulators(
      b, queryGrad, head, firstQuery,
      Stream(b, keys, values, 0, steps)
          .run(getZeroAccumulators(b, query.columns), addGradient));
}

void AttentionGradSchedule::emitForKeys(ArrayRef<Index> keyHead,
                                        Index firstKey) {
  KeptTile keys(b, key, keyHead, firstKey), values(b, value, keyHead, firstKey);
  Values zeros = getZeroAccumulators(b, key.columns);
  size_t keyCount = zeros.size();
  zeros.append(getZeroAccumulators(b, value.columns));

  auto addHead = [&](Index sharer, ValueRange before) {
    Indices head(keyHead);
    head.push_back(sharer);
    StreamedTile queries(b, query, head, stepLength),
        grads(b, grad, head, stepLength);
    auto addQueries = [&](Index step, ValueRange carried) {
      Index firstQuery = step * stepLength;
      Values weights =
          rule.apply(b,
                     queries.multiplyTransposed(
                         step, [&](int64_t k) { return keys.load(k); }),
                     head, firstQuery, firstKey, /*isTransposed=*/true);
      Values ofScores = grads.multiplyTransposed(
          step, [&](int64_t k) { return values.load(k); });
      differentiate(weights, ofScores, [&](size_t index) -> Statistics {
        Index row = min(firstQuery + locateAccumulator(b, index).second,
                        query.count - 1);
        Values words = b.load(b.getMemory(statistics),
                              locateStatistics(head, row), kStatisticWords);
        return {{b, words[0]}, {b, words[1]}, {b, words[2]}};
      });
      Values sums = carried;
      queries.accumulate(step, ofScores,
                         MutableArrayRef(sums).take_front(keyCount));
      grads.accumulate(step, weights,
                       MutableArrayRef(sums).drop_front(keyCount));
      return sums;
    };
    Values after =
        Stream(b, queries, grads, rule.isCausal ? firstKey / stepLength : 0,
               ceilDiv(query.count, stepLength))
            .run(before, addQueries);
    b.barrier();
    return after;
  };
  Values sums = b.loop(0, headCounts.back(), 1, zeros, addHead);
  storeAccumulators(b, keyGrad, keyHead, firstKey,
                    ValueRange(sums).take_front(keyCount));
  storeAccumulators(b, valueGrad, keyHead, firstKey,
                    ValueRange(sums).drop_front(keyCount));
}

void AttentionGradSchedule::emit() {
  statistics = b.allocateGlobal(
      b.getF32Type(), product(headCounts) * query.count * kStatisticWords);
  Indices counts = headCounts;
  counts.push_back(ceilDiv(query.count, kKeptRows));
  b.launch(product(counts), kAttentionThreads, /*isNarrow=*/false, [&] {
    Indices head = delinearize(b.getBlock(), counts);
    // The last queries see the most keys, so they start first.
    Index first = (counts.back() - 1 - head.pop_back_val()) * kKeptRows;
    b.preferRegisters();
    emitForQueries(head, first);
  });
  counts = {headCounts[0], headCounts[1], ceilDiv(key.count, kKeptRows)};
  b.launch(product(counts), kAttentionThreads, /*isNarrow=*/false, [&] {
    Indices head = delinearize(b.getBlock(), counts);
    Index first = head.pop_back_val() * kKeptRows;
    b.preferRegisters();
    emitForKeys(head, first);
  });
}

void emitAttentionGrad(Emitter &b, kernel::AttentionGradOp op) {
  AttentionGradSchedule(b, op).emit();
}

} // namespace tenon::cuda
