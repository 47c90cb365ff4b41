// Attention on tensor cores, with a running softmax. A block keeps 64 queries,
// and streams the keys and the values.

#include "AttentionTiles.h"
#include "Schedules.h"

#include "tenon/Support/NarrowAttention.h"

using namespace mlir;

namespace tenon::cuda {

static constexpr int64_t kStepKeys = 64;

namespace {
class AttentionSchedule {
public:
  AttentionSchedule(Emitter &b, kernel::AttentionOp op);
  void emit();

private:
  void emitBlock(ArrayRef<Index> batch, Index firstQuery);

  Emitter &b;
  Indices batchSizes;
  Rows query, key, value, output;
  ScoreRule rule;
};
} // namespace

AttentionSchedule::AttentionSchedule(Emitter &b, kernel::AttentionOp op)
    : b(b) {
  for (Value size : op.getSizes())
    batchSizes.emplace_back(b, size);
  int64_t values = estimate(batchSizes.pop_back_val()),
          features = estimate(batchSizes.pop_back_val());
  Index keys = batchSizes.pop_back_val(), queries = batchSizes.pop_back_val();
  query = {View::read(b, op.getQuery()), queries, features};
  key = {View::read(b, op.getKey()), keys, features};
  value = {View::read(b, op.getValue()), keys, values};
  output = {View::read(b, op.getOutput()), queries, values};
  rule = {queries, keys, op.getScale(),
          op.getMask() ? View::read(b, op.getMask()) : View(), op.getCausal()};
}

void AttentionSchedule::emitBlock(ArrayRef<Index> batch, Index firstQuery) {
  KeptTile queries(b, query, batch, firstQuery);
  StreamedTile keys(b, key, batch, kStepKeys),
      values(b, value, batch, kStepKeys);
  Stream stream(b, keys, values, 0,
                ceilDiv(rule.countKeys(firstQuery + kKeptRows), kStepKeys));
  stream.awaitKeptTiles();
  // The queries stay in registers.
  int64_t length = getFragmentK(query.view.getElementType());
  SmallVector<Values> fragments;
  for (int64_t k = 0; k < query.columns; k += length)
    fragments.push_back(queries.load(k));

  auto takeKeys = [&](Index step, ValueRange carried) {
    Values products = keys.multiplyTransposed(
        step, [&](int64_t k) { return fragments[k / length]; });
    Values scores =
        rule.apply(b, products, batch, firstQuery, step * kStepKeys);
    RunningSoftmax softmax(b, carried);
    softmax.update(scores);
    values.accumulate(step, scores, softmax.accumulators);
    return softmax.pack();
  };
  RunningSoftmax softmax(
      b, stream.run(RunningSoftmax::start(b, value.columns), takeKeys));
  std::array inverses{softmax.getInverse(0), softmax.getInverse(1)};
  for (auto [index, result] : llvm::enumerate(softmax.accumulators))
    result = Term(b, result) * inverses[getRowOf(index)];
  storeAccumulators(b, output, batch, firstQuery, softmax.accumulators);
}

void AttentionSchedule::emit() {
  Indices counts = batchSizes;
  counts.push_back(ceilDiv(query.count, kKeptRows));
  b.launch(product(counts), kAttentionThreads, /*isNarrow=*/false, [&] {
    Indices batch = delinearize(b.getBlock(), counts);
    // The last queries see the most keys, so they start first.
    Index first = (counts.back() - 1 - batch.pop_back_val()) * kKeptRows;
    emitBlock(batch, first);
  });
}

bool suitsTensorCores(Operation *op, const Chip &chip) {
  auto suits = [&](Value query, Value features, Value values) {
    return chip.isAmpereOrNewer() &&
           isNarrowAttention(
               getElementTypeOrSelf(
                   query.getDefiningOp<kernel::ViewOp>().getBuffer()),
               getConstantIntValue(features), getConstantIntValue(values));
  };
  if (auto forward = dyn_cast<kernel::AttentionOp>(op))
    return suits(forward.getQuery(), forward.getSizes().drop_back().back(),
                 forward.getSizes().back());
  auto backward = cast<kernel::AttentionGradOp>(op);
  return suits(backward.getQuery(), backward.getFeatures(),
               backward.getValues());
}

void emitAttention(Emitter &b, kernel::AttentionOp op) {
  AttentionSchedule(b, op).emit();
}

} // namespace tenon::cuda
