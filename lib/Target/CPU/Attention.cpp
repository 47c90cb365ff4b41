// Attention with a running softmax. A thread takes a few panels of queries
// through the keys, a block at a time:
//
//   scores   = scale * key @ query^T + mask^T
//   peak'    = max(peak, scores)
//   weights  = exp(scores - peak')
//   sum      = exp(peak - peak') * sum + sum(weights)
//   result^T = exp(peak - peak') * result^T + value^T @ weights
//
// Each lane has one query, so the softmax needs no shuffles. The keys and the
// values are the microkernel's left operands.

#include "Microkernel.h"
#include "Tiling.h"
#include "Vectorizer.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cpu {

/// The fewest and the most queries of a task, which share each copy of a block
/// of keys.
static constexpr int64_t kMinTaskQueries = 128;
static constexpr int64_t kMaxTaskQueries = 256;
/// Fewer queries would leave most lanes of a panel empty.
static constexpr int64_t kMinPanelQueries = 10;

namespace {

/// Rows of adjacent queries in scratch memory.
struct QueryPanel {
  Value buffer;
  Index offset;
};

class AttentionSchedule {
public:
  AttentionSchedule(Emitter &b, kernel::AttentionOp op);
  void run();

private:
  /// What each query carries from one block of keys to the next.
  struct State {
    QueryPanel query, peak, sum, result;
  };

  /// A value for each query of a panel.
  using Row = Term;

  Row load(const QueryPanel &panel, Index row = 0) {
    return {b, loadVector(b, panel.buffer, panel.offset + row * width, 1,
                          {width, width})};
  }
  void store(Row value, const QueryPanel &panel, Index row = 0) {
    storeVector(b, value, panel.buffer, panel.offset + row * width, 1,
                {width, width});
  }
  Row splat(double value) {
    return makeConstant(b, VectorType::get(width, element), value);
  }
  void fill(const QueryPanel &panel, Index rows, double value) {
    b.loop(rows, [&](Index row) { store(splat(value), panel, row); });
  }
  /// Copies `count` rows of `matrix` to the first columns of `panel`, and fills
  /// the others with `spare`.
  void packTransposed(const View &matrix, Index count, Index columns,
                      const QueryPanel &panel, double spare);
  void multiply(const View &lhs, Value rowStarts, Index rows, Index length,
                const QueryPanel &rhs, const QueryPanel &result, bool adds);
  Value hasVisibleKey(Index count);
  Row adjustScores(Row peak, Index count, Index diagonal);
  void takeKeys(const State &state, Index count, Index diagonal);
  Index findEnd(const Box &box, Index begin, Index count);
  void emitTask(const Box &box);

  Emitter &b;
  kernel::AttentionOp op;
  Type element;
  /// The batch, and then the queries.
  Indices sizes;
  Index keys, features, values;
  int64_t width;

  /// Copies of one block, and where the microkernel finds their rows.
  View key, value;
  Value keyStarts, valueStarts;
  /// For one block of keys and one panel of queries.
  QueryPanel scores, mask;
};

} // namespace

AttentionSchedule::AttentionSchedule(Emitter &b, kernel::AttentionOp op)
    : b(b), op(op), element(op.getScale().getType()) {
  for (Value size : op.getSizes())
    sizes.emplace_back(b, size);
  values = sizes.pop_back_val();
  features = sizes.pop_back_val();
  keys = sizes.pop_back_val();
  // Two vectors keep the FMA units busy, and waste fewer lanes at the end.
  width = choosePanelWidth(b, element, sizes.back());
  if (!sizes.back().isMultipleOf(width))
    width = std::min(width, 2 * b.machine.vectorBytes / getByteSize(element));
}

void AttentionSchedule::packTransposed(const View &matrix, Index count,
                                       Index columns, const QueryPanel &panel,
                                       double spare) {
  b.branch(compare(b, arith::CmpIPredicate::ne, count, width),
           [&] { fill(panel, columns, spare); });
  emitCopy(b, {columns, count}, matrix.transpose(),
           {panel.buffer, panel.offset, {width, 1}});
}

void AttentionSchedule::multiply(const View &lhs, Value rowStarts, Index rows,
                                 Index length, const QueryPanel &rhs,
                                 const QueryPanel &result, bool adds) {
  MicrokernelCall{.lhs = lhs.buffer,
                  .rowStarts = rowStarts,
                  .lhsOffset = lhs.offset,
                  .rows = rows,
                  .runs = 1,
                  .runLength = length,
                  .step = lhs.strides[1],
                  .panel = rhs.buffer,
                  .panelOffset = rhs.offset,
                  .panelWidth = width,
                  .nextPanelOffset = rhs.offset,
                  .result = result.buffer,
                  .resultOffset = result.offset,
                  .resultStride = width,
                  .columns = width,
                  .adds = int64_t(adds)}
      .emit(b);
}

/// Whether the mask leaves any of `count` keys to any query.
Value AttentionSchedule::hasVisibleKey(Index count) {
  auto merge = [&](Index row, ValueRange sofar) -> Values {
    Row added = load(mask, row);
    return {added.eq(kHiddenScore).choose(Row(b, sofar[0]), added)};
  };
  Row last(b, b.loop(0, count, 1, Value(splat(kHiddenScore)), merge)[0]);
  return vector::ReductionOp::create(b, vector::CombiningKind::OR,
                                     Value(!last.eq(kHiddenScore)));
}

/// Scales the scores, applies both masks, and returns the new peak. The key at
/// `diagonal` has the position of the panel's first query.
AttentionSchedule::Row AttentionSchedule::adjustScores(Row peak, Index count,
                                                       Index diagonal) {
  Row scale(b, vector::BroadcastOp::create(b, peak.getType(), op.getScale()));
  auto adjust = [&](Index begin, Index end, bool isCut) {
    auto step = [&](Index row, ValueRange sofar) -> Values {
      Row score = load(scores, row) * scale, greatest(b, sofar[0]);
      if (op.getMask())
        score = score + load(mask, row);
      if (isCut)
        score = Term(b, b.getLanes(width, row - diagonal).mask)
                    .choose(kHiddenScore, score);
      store(score, scores, row);
      return {(score > greatest).choose(score, greatest)};
    };
    peak = Row(b, b.loop(begin, end, 1, Value(peak), step)[0]);
  };
  Index seenByAll = op.getCausal() ? min(max(diagonal + 1, 0), count) : count;
  adjust(0, seenByAll, /*isCut=*/false);
  if (op.getCausal())
    adjust(seenByAll, count, /*isCut=*/true);
  return peak;
}

void AttentionSchedule::takeKeys(const State &state, Index count,
                                 Index diagonal) {
  multiply(key, keyStarts, count, features, state.query, scores,
           /*adds=*/false);
  Row before = load(state.peak), peak = adjustScores(before, count, diagonal);
  store(peak, state.peak);
  // A query that has seen only hidden keys has weights of 0.
  Row shift = peak.eq(kHiddenScore).choose(0, peak);
  auto exponentiate = [&](Index row, ValueRange sum) -> Values {
    Row weight = (load(scores, row) - shift).apply<math::ExpOp>();
    store(weight, scores, row);
    return {Row(b, sum[0]) + weight};
  };
  Row sum(b, b.loop(0, count, 1, Value(splat(0)), exponentiate)[0]);
  Row decay = (before - shift).apply<math::ExpOp>();
  store(load(state.sum) * decay + sum, state.sum);
  b.loop(values, [&](Index row) {
    store(load(state.result, row) * decay, state.result, row);
  });
  multiply(value.transpose(), valueStarts, values, count, scores, state.result,
           /*adds=*/true);
}

Index countVisibleKeys(Emitter &b, kernel::AttentionOp op,
                       ArrayRef<Index> point) {
  Index count(b, op.getSizes().take_back(3)[0]);
  if (op.getEnds()) {
    View ends = View::read(b, op.getEnds()).getMatrix(point);
    count = Index(b, Value(Term(b, memref::LoadOp::create(b, ends.buffer,
                                                          ends.offset.get(b)))
                               .convert<arith::IndexCastOp>(b.getIndexType())));
  }
  return op.getCausal() ? min(count, point.back() + 1) : count;
}

/// The most keys that one of `count` queries of a task sees, from `begin` on.
Index AttentionSchedule::findEnd(const Box &box, Index begin, Index count) {
  auto getEnd = [&](Index query) {
    Indices point = box.begin;
    point.back() = point.back() + begin + query;
    return countVisibleKeys(b, op, point);
  };
  if (!op.getEnds())
    return getEnd(count - 1);
  return {b, b.loop(0, count, 1, Index(0).get(b),
                    [&](Index query, ValueRange most) -> Values {
                      return {max(Index(b, most[0]), getEnd(query)).get(b)};
                    })[0]};
}

void AttentionSchedule::emitTask(const Box &box) {
  ArrayRef<Index> batch = ArrayRef(box.begin).drop_back();
  auto read = [&](Value view, ArrayRef<Index> point) {
    return View::read(b, view).getMatrix(point);
  };
  View allKeys = read(op.getKey(), batch),
       allValues = read(op.getValue(), batch);
  Index keyBytes = max(features + values, 1) * getByteSize(element);
  Index block =
      getEvenBlock(keys, min(b.machine.l2Bytes / 4 / keyBytes, kSliceLength));
  Index queries = box.extent.back();
  // A register tile walks down a few columns of the values. With an odd number
  // of cache lines in a row, those fall in different sets.
  int64_t line = kCacheLine / getByteSize(element);
  Index pitch = roundUp(values + line, 2 * line) - line;
  key = {b.allocateScratch(element, block * features), 0, {features, 1}};
  value = {b.allocateScratch(element, block * pitch), 0, {pitch, 1}};
  keyStarts = listRowStarts(b, block, features);
  valueStarts = listRowStarts(b, values, Index(1));
  scores = {b.allocateScratch(element, block * width)};
  if (op.getMask())
    mask = {b.allocateScratch(element, block * width)};

  Index stateRows = features + values + 2;
  Value states =
      b.allocateScratch(element, stateRows * roundUp(queries, width));
  auto forPanels = [&](function_ref<void(const State &, Index, Index)> body) {
    b.blocks(queries, width, [&](Index begin, Index count) {
      auto at = [&](Index row) {
        return QueryPanel{states, begin * stateRows + row * width};
      };
      body({at(2), at(0), at(1), at(features + 2)}, begin, count);
    });
  };

  forPanels([&](const State &state, Index begin, Index count) {
    packTransposed(read(op.getQuery(), box.begin).skipRows(begin), count,
                   features, state.query, 0);
    fill(state.peak, 1, kHiddenScore);
    fill(state.sum, 1, 0);
    fill(state.result, values, 0);
  });

  Index end = findEnd(box, 0, queries);
  b.blocks(end, block, [&](Index first, Index blockKeys) {
    emitCopy(b, {blockKeys, features}, allKeys.skipRows(first), key);
    emitCopy(b, {blockKeys, values}, allValues.skipRows(first), value);
    forPanels([&](const State &state, Index begin, Index count) {
      Index diagonal = box.begin.back() + begin - first;
      Index seen =
          op.getCausal() || op.getEnds()
              ? min(max(findEnd(box, begin, count) - first, 0), blockKeys)
              : blockKeys;
      Value isNeeded = compare(b, arith::CmpIPredicate::ne, seen, 0);
      if (op.getMask()) {
        packTransposed(
            read(op.getMask(), box.begin).skipRows(begin).skipColumns(first),
            count, seen, mask, kHiddenScore);
        isNeeded = hasVisibleKey(seen);
      }
      b.branch(isNeeded, [&] { takeKeys(state, seen, diagonal); });
    });
  });

  forPanels([&](const State &state, Index begin, Index count) {
    Row sum = load(state.sum), inverse = splat(1) / sum.eq(0).choose(1, sum);
    b.loop(values, [&](Index row) {
      store(load(state.result, row) * inverse, state.result, row);
    });
    emitCopy(b, {count, values}, {states, state.result.offset, {1, width}},
             read(op.getOutput(), box.begin).skipRows(begin));
  });
}

void AttentionSchedule::run() {
  Indices tile(sizes.size(), 1);
  tile.back() = roundUp(
      getEvenBlock(sizes.back(), min(max(sizes.back() / 8, kMinTaskQueries),
                                     kMaxTaskQueries)),
      width);
  forTiles(b, sizes, tile, tile.back() * keys * (features + values) / 4,
           [&](const Box &box) { emitTask(box); });
}

void emitAttention(Emitter &b, kernel::AttentionOp op) {
  Index queries(b, op.getSizes().take_back(4)[0]),
      keys(b, op.getSizes().take_back(3)[0]);
  auto inPanels = [&] { AttentionSchedule(b, op).run(); };
  if (queries.is(keys))
    return inPanels();
  b.branch(
      compare(b, arith::CmpIPredicate::slt, queries, kMinPanelQueries),
      [&] { emitFewQueries(b, op); }, inPanels);
}

} // namespace tenon::cpu
