// The gradients of attention, in memory that is linear in the length. A thread
// takes one head of the keys, and its queries a block at a time:
//
//   weights      = softmax(scale * query @ key^T + mask)
//   ofWeights    = grad @ value^T
//   ofScores     = scale * weights * (ofWeights - sum(weights * ofWeights))
//   queryGrad    = ofScores @ key
//   keyGrad^T   += query^T @ ofScores
//   valueGrad^T += grad^T @ weights
//
// Each matrix with a column for each key is held in panels, so the microkernel
// takes it as either operand without a copy.

#include "Microkernel.h"
#include "Tiling.h"
#include "Vectorizer.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cpu {

/// The queries of a block, which is the K of two of its matmuls.
static constexpr int64_t kBlockQueries = 64;

namespace {
/// A matrix in scratch memory, as panels of adjacent columns. Spare columns are
/// 0.
struct Panels {
  Value buffer;
  Index rows;
  int64_t width = 0;

  Index locate(Index panel, Index row = 0) const {
    return (panel * rows + row) * width;
  }
  View getPanel(Index panel) const {
    return {buffer, locate(panel), {width, 1}};
  }
};

/// A left operand of the microkernel: dense rows in scratch memory.
struct Rows {
  Value buffer, starts;
  Index count, length;
};

class AttentionGradSchedule {
public:
  AttentionGradSchedule(Emitter &b, kernel::AttentionGradOp op);
  void run();

private:
  View readMatrix(Value view, ArrayRef<Index> point) {
    return View::read(b, view).getMatrix(point);
  }
  Rows copyRows(const View &matrix, Index count, Index length);
  Panels allocatePanels(Index rows, Index columns);
  void clear(const Panels &panels, Index first, Index count);
  Panels pack(const View &matrix, Index rows, Index columns);
  /// Stores `lhs` times a panel of `rhs` in that panel of `result`, or adds it.
  void multiply(const Rows &lhs, const Panels &rhs, Index panel,
                const Panels &result, bool adds);

  Term load(Value buffer, Index position) {
    return {b, loadVector(b, buffer, position, 1, {lanes, lanes})};
  }
  void store(Term vector, Value buffer, Index position) {
    storeVector(b, vector, buffer, position, 1, {lanes, lanes});
  }
  /// A vector for each query of the block.
  Value allocateVectors(double start);
  Term reduceLanes(vector::CombiningKind kind, Term vector);
  /// Gives `body` each vector of a query's row of a panel: its position there,
  /// and its first key.
  void forVectors(Index panel, Index row,
                  function_ref<void(Index, Index)> body);

  Value computeScores(ArrayRef<Index> point);
  std::pair<Value, Value> computeExponentials(ArrayRef<Index> point,
                                              Value peaks);
  void accumulateKeyGradients(ArrayRef<Index> point, Value inverses,
                              Value means);
  void storeQueryGradient(ArrayRef<Index> point);
  void emitHead(ArrayRef<Index> head);

  Emitter &b;
  kernel::AttentionGradOp op;
  Type element;
  Index queries, keys, features, values;
  int64_t lanes, panelWidth;

  /// For one head. The first four are transposed, with a column for each key.
  Panels keyColumns, valueColumns, keyGrad, valueGrad, keyRows;
  /// For one block of queries: how many it has, and the panels of keys that it
  /// sees.
  Index blockRows, visiblePanels;
  /// First the scores, and last the weights; and their gradient.
  Panels weights, ofWeights;
};
} // namespace

AttentionGradSchedule::AttentionGradSchedule(Emitter &b,
                                             kernel::AttentionGradOp op)
    : b(b), op(op), element(op.getScale().getType()),
      queries(b, op.getQueries()), keys(b, op.getKeys()),
      features(b, op.getFeatures()), values(b, op.getValues()),
      lanes(b.machine.vectorBytes / getByteSize(element)),
      panelWidth(choosePanelWidth(b, element, keys)) {}

Rows AttentionGradSchedule::copyRows(const View &matrix, Index count,
                                     Index length) {
  Value buffer = b.allocateScratch(element, count * length);
  emitCopy(b, {count, length}, matrix, {buffer, 0, {length, 1}});
  return {buffer, listRowStarts(b, count, length), count, length};
}

Panels AttentionGradSchedule::allocatePanels(Index rows, Index columns) {
  return {b.allocateScratch(element, rows * roundUp(columns, panelWidth)), rows,
          panelWidth};
}

void AttentionGradSchedule::clear(const Panels &panels, Index first,
                                  Index count) {
  Term zeros = makeConstant(b, VectorType::get(lanes, element), 0);
  b.loop(panels.locate(count) / lanes, [&](Index number) {
    store(zeros, panels.buffer, panels.locate(first) + number * lanes);
  });
}

Panels AttentionGradSchedule::pack(const View &matrix, Index rows,
                                   Index columns) {
  Panels packed = allocatePanels(rows, columns);
  clear(packed, columns / panelWidth, min(columns % panelWidth, 1));
  b.blocks(columns, panelWidth, [&](Index begin, Index count) {
    emitCopy(b, {rows, count}, matrix.skipColumns(begin),
             packed.getPanel(begin / panelWidth));
  });
  return packed;
}

void AttentionGradSchedule::multiply(const Rows &lhs, const Panels &rhs,
                                     Index panel, const Panels &result,
                                     bool adds) {
  MicrokernelCall{.lhs = lhs.buffer,
                  .rowStarts = lhs.starts,
                  .rows = lhs.count,
                  .runs = 1,
                  .runLength = lhs.length,
                  .panel = rhs.buffer,
                  .panelOffset = rhs.locate(panel),
                  .panelWidth = panelWidth,
                  .nextPanelOffset = rhs.locate(panel + 1),
                  .result = result.buffer,
                  .resultOffset = result.locate(panel),
                  .resultStride = panelWidth,
                  .columns = panelWidth,
                  .adds = int64_t(adds)}
      .emit(b);
}

Value AttentionGradSchedule::allocateVectors(double start) {
  Value buffer = b.allocateScratch(element, blockRows * lanes);
  Term vector = makeConstant(b, VectorType::get(lanes, element), start);
  b.loop(blockRows, [&](Index row) { store(vector, buffer, row * lanes); });
  return buffer;
}

/// The result is in each lane.
Term AttentionGradSchedule::reduceLanes(vector::CombiningKind kind,
                                        Term vector) {
  Value scalar = vector::ReductionOp::create(b, kind, Value(vector));
  return {b, vector::BroadcastOp::create(b, vector.getType(), scalar)};
}

void AttentionGradSchedule::forVectors(Index panel, Index row,
                                       function_ref<void(Index, Index)> body) {
  for (int64_t column = 0; column < panelWidth; column += lanes)
    body(weights.locate(panel, row) + column, panel * panelWidth + column);
}

/// Returns each query's greatest scores, lane by lane.
Value AttentionGradSchedule::computeScores(ArrayRef<Index> point) {
  Rows query = copyRows(readMatrix(op.getQuery(), point), blockRows, features);
  Value peaks = allocateVectors(kHiddenScore);
  Term scale(b, vector::BroadcastOp::create(b, VectorType::get(lanes, element),
                                            op.getScale()));
  b.loop(visiblePanels, [&](Index panel) {
    multiply(query, keyColumns, panel, weights, /*adds=*/false);
    b.loop(blockRows, [&](Index row) {
      Index visible = op.getCausal() ? min(point.back() + row + 1, keys) : keys;
      Term peak = load(peaks, row * lanes);
      forVectors(panel, row, [&](Index position, Index key) {
        Term score = load(weights.buffer, position) * scale;
        if (op.getMask()) {
          View mask = readMatrix(op.getMask(), point);
          Index first = min(key, keys - 1);
          Index count =
              keys.isMultipleOf(panelWidth) ? lanes : min(keys - first, lanes);
          score =
              score +
              Term(b, loadVector(b, mask.buffer, mask.locate({row, first}),
                                 mask.strides[1], b.getLanes(lanes, count)));
        }
        if (op.getCausal() || !keys.isMultipleOf(panelWidth))
          if (Value isVisible =
                  b.getLanes(lanes, min(max(visible - key, 0), lanes)).mask)
            score = Term(b, isVisible).choose(score, kHiddenScore);
        store(score, weights.buffer, position);
        peak = (score > peak).choose(score, peak);
      });
      store(peak, peaks, row * lanes);
    });
  });
  return peaks;
}

/// Also computes the weights' gradient. Returns the factor that turns each
/// query's exponentials into weights, and the mean of that gradient under the
/// weights.
std::pair<Value, Value>
AttentionGradSchedule::computeExponentials(ArrayRef<Index> point, Value peaks) {
  using enum vector::CombiningKind;
  // A query with every key hidden has weights of 0, and a sum that counts as 1.
  b.loop(blockRows, [&](Index row) {
    Term peak = reduceLanes(MAXNUMF, load(peaks, row * lanes));
    store(peak.eq(kHiddenScore).choose(0, peak), peaks, row * lanes);
  });
  Rows grad = copyRows(readMatrix(op.getGrad(), point), blockRows, values);
  Value sums = allocateVectors(0), means = allocateVectors(0);
  b.loop(visiblePanels, [&](Index panel) {
    multiply(grad, valueColumns, panel, ofWeights, /*adds=*/false);
    b.loop(blockRows, [&](Index row) {
      Index own = row * lanes;
      Term peak = load(peaks, own), sum = load(sums, own),
           mean = load(means, own);
      forVectors(panel, row, [&](Index position, Index) {
        Term exponential =
            (load(weights.buffer, position) - peak).apply<math::ExpOp>();
        store(exponential, weights.buffer, position);
        sum = sum + exponential;
        mean = mean + exponential * load(ofWeights.buffer, position);
      });
      store(sum, sums, own);
      store(mean, means, own);
    });
  });
  b.loop(blockRows, [&](Index row) {
    Term sum = reduceLanes(ADD, load(sums, row * lanes));
    Term inverse = sum.like(1) / sum.eq(0).choose(1, sum);
    store(inverse, sums, row * lanes);
    store(reduceLanes(ADD, load(means, row * lanes)) * inverse, means,
          row * lanes);
  });
  return {sums, means};
}

/// Leaves the scores' gradient in `ofWeights`.
void AttentionGradSchedule::accumulateKeyGradients(ArrayRef<Index> point,
                                                   Value inverses,
                                                   Value means) {
  Rows query = copyRows(readMatrix(op.getQuery(), point).transpose(), features,
                        blockRows);
  Rows grad =
      copyRows(readMatrix(op.getGrad(), point).transpose(), values, blockRows);
  Term scale(b, vector::BroadcastOp::create(b, VectorType::get(lanes, element),
                                            op.getScale()));
  b.loop(visiblePanels, [&](Index panel) {
    b.loop(blockRows, [&](Index row) {
      Term inverse = load(inverses, row * lanes),
           mean = load(means, row * lanes);
      forVectors(panel, row, [&](Index position, Index) {
        Term weight = load(weights.buffer, position) * inverse;
        store(weight, weights.buffer, position);
        store(weight * (load(ofWeights.buffer, position) - mean) * scale,
              ofWeights.buffer, position);
      });
    });
    multiply(grad, weights, panel, valueGrad, /*adds=*/true);
    multiply(query, ofWeights, panel, keyGrad, /*adds=*/true);
  });
}

void AttentionGradSchedule::storeQueryGradient(ArrayRef<Index> point) {
  Index columns = roundUp(features, panelWidth);
  Value result = b.allocateScratch(element, blockRows * columns);
  Value starts = listRowStarts(b, blockRows, Index(panelWidth));
  // With no keys there are still zeros to store.
  int64_t slice = kSliceLength / panelWidth;
  b.loops({max(ceilDiv(visiblePanels, slice), 1), columns / panelWidth},
          [&](const Indices &at) {
            Index first = at[0] * slice;
            MicrokernelCall{
                .lhs = ofWeights.buffer,
                .rowStarts = starts,
                .lhsOffset = ofWeights.locate(first),
                .rows = blockRows,
                .runs = min(visiblePanels - first, slice),
                .runStride = ofWeights.locate(1),
                .runLength = panelWidth,
                .panel = keyRows.buffer,
                .panelOffset = keyRows.locate(at[1], first * panelWidth),
                .panelWidth = panelWidth,
                .nextPanelOffset =
                    keyRows.locate(at[1], (first + slice) * panelWidth),
                .result = result,
                .resultOffset = at[1] * panelWidth,
                .resultStride = columns,
                .columns = panelWidth,
                .adds = at[0]}
                .emit(b);
          });
  emitCopy(b, {blockRows, features}, {result, 0, {columns, 1}},
           readMatrix(op.getQueryGrad(), point));
}

void AttentionGradSchedule::emitHead(ArrayRef<Index> head) {
  View key = readMatrix(op.getKey(), head);
  Index panels = ceilDiv(keys, panelWidth);
  keyColumns = pack(key.transpose(), features, keys);
  valueColumns =
      pack(readMatrix(op.getValue(), head).transpose(), values, keys);
  keyGrad = allocatePanels(features, keys);
  valueGrad = allocatePanels(values, keys);
  clear(keyGrad, 0, panels);
  clear(valueGrad, 0, panels);
  // These have whole panels of keys as their rows too.
  keyRows = allocatePanels(panels * panelWidth, features);
  clear(keyRows, 0, ceilDiv(features, panelWidth));
  b.blocks(features, panelWidth, [&](Index begin, Index count) {
    emitCopy(b, {keys, count}, key.skipColumns(begin),
             keyRows.getPanel(begin / panelWidth));
  });

  Index block = getEvenBlock(queries, kBlockQueries);
  weights = allocatePanels(block, keys);
  ofWeights = allocatePanels(block, keys);
  b.loop(Index(b, op.getSharers()), [&](Index sharer) {
    b.blocks(queries, block, [&](Index first, Index count) {
      blockRows = count;
      visiblePanels = op.getCausal()
                          ? min(ceilDiv(first + count, panelWidth), panels)
                          : panels;
      Indices point{head[0], head[1], sharer, first};
      auto [inverses, means] = computeExponentials(point, computeScores(point));
      accumulateKeyGradients(point, inverses, means);
      storeQueryGradient(point);
    });
  });

  for (auto [sums, view] :
       {std::pair(keyGrad, op.getKeyGrad()), {valueGrad, op.getValueGrad()}})
    b.blocks(keys, panelWidth, [&](Index begin, Index count) {
      emitCopy(b, {sums.rows, count}, sums.getPanel(begin / panelWidth),
               readMatrix(view, head).transpose().skipColumns(begin));
    });
}

void AttentionGradSchedule::run() {
  Index work = Index(b, op.getSharers()) * queries * keys * (features + values);
  forTiles(b, {Index(b, op.getBatch()), Index(b, op.getHeads())}, {1, 1}, work,
           [&](const Box &head) { emitHead(head.begin); });
}

void emitAttentionGrad(Emitter &b, kernel::AttentionGradOp op) {
  AttentionGradSchedule(b, op).run();
}

} // namespace tenon::cpu
