// Attention on tensor cores, with a running softmax. A block takes 64 queries
// through the keys and values, which stream through shared memory. Each warp
// has 16 of the queries, whose scores and results stay in its registers.
//
// A lane has two queries, 8 apart, and shares each with three neighbours.

#include "Fragments.h"
#include "Schedules.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "tenon/Support/NarrowAttention.h"
#include "tenon/Support/Term.h"

#include <numbers>

using namespace mlir;

namespace tenon::cuda {

static constexpr int64_t kAttentionWarps = 4;
static constexpr int64_t kBlockQueries = kAttentionWarps * kFragmentRows;
static constexpr int64_t kBlockKeys = 64;
static constexpr double kHidden = -std::numeric_limits<double>::infinity();

/// Which of the lane's two queries the accumulator at `index` is for.
static int64_t getQueryOf(size_t index) { return int64_t(index) / 2 % 2; }

/// The accumulators of 16 columns, from `column` on.
static MutableArrayRef<Value> takeColumns(MutableArrayRef<Value> accumulators,
                                          int64_t column) {
  return accumulators.slice(column / kFragmentColumns * kFragmentResults,
                            2 * kFragmentResults);
}

namespace {
class AttentionSchedule {
public:
  AttentionSchedule(Emitter &b, kernel::AttentionOp op);
  void emit();

private:
  /// What a lane carries from one block of keys to the next. Its sums have only
  /// its own share of the keys.
  struct State {
    Values peaks, sums, results;

    static State unpack(ValueRange all) {
      return {all.take_front(2), all.slice(2, 2), all.drop_front(4)};
    }
    Values pack() const {
      return llvm::to_vector_of<Value, 4>(
          llvm::concat<const Value>(peaks, sums, results));
    }
  };

  Term constant(double value) { return makeConstant(b, b.getF32Type(), value); }
  Values getZeros(int64_t columns) {
    return Values(columns / kFragmentColumns * kFragmentResults, constant(0));
  }
  /// The query and the column of the accumulator at `index`.
  std::pair<Index, Index> locate(size_t index);
  Term exponentiate(Term x) {
    return (x * std::numbers::log2e).apply<math::Exp2Op>();
  }
  /// Combines the values of the four lanes that share a query.
  template <typename Op>
  Term combineLanes(Term own) {
    for (int64_t bit : {1, 2})
      own = own.apply<Op>(Term(b, b.shuffle(own, bit)));
    return own;
  }
  Values adjustScores(Values scores, Index firstKey);
  /// Turns the scores into weights, and scales what came before to match.
  void updateSoftmax(State &state, Values &scores);
  void storeResults(const State &state);
  void emitBlock();

  Emitter &b;
  kernel::AttentionOp op;
  Indices batchSizes;
  Index queries, keys;
  int64_t features, values;
  View query, key, value, output, mask;

  /// For one block.
  Indices batch;
  Index firstQuery;
};
} // namespace

AttentionSchedule::AttentionSchedule(Emitter &b, kernel::AttentionOp op)
    : b(b), op(op), query(View::read(b, op.getQuery())),
      key(View::read(b, op.getKey())), value(View::read(b, op.getValue())),
      output(View::read(b, op.getOutput())) {
  for (Value size : op.getSizes())
    batchSizes.emplace_back(b, size);
  values = estimate(batchSizes.pop_back_val());
  features = estimate(batchSizes.pop_back_val());
  keys = batchSizes.pop_back_val();
  queries = batchSizes.pop_back_val();
  if (op.getMask())
    mask = View::read(b, op.getMask());
}

std::pair<Index, Index> AttentionSchedule::locate(size_t index) {
  Index warp = b.getThread() / kWarpSize, lane = b.getThread() % kWarpSize;
  return {firstQuery + warp * kFragmentRows + lane / 4 + 8 * getQueryOf(index),
          lane % 4 * 2 +
              int64_t(index / kFragmentResults * kFragmentColumns + index % 2)};
}

Values AttentionSchedule::adjustScores(Values scores, Index firstKey) {
  for (auto [index, score] : llvm::enumerate(scores)) {
    Term scaled = Term(b, score) * Term(b, op.getScale());
    if (mask.buffer) {
      auto [row, column] = locate(index);
      Index position = mask.getMatrix(batch).locate(
          {min(row, queries - 1), min(firstKey + column, keys - 1)});
      scaled = scaled + Term(b, b.load(b.getMemory(mask.buffer), position)[0]);
    }
    score = scaled;
  }
  auto getEnd = [&](Index row) {
    return op.getCausal() ? min(keys, row + 1) : keys;
  };
  if (!op.getCausal() && keys.isMultipleOf(kBlockKeys))
    return scores;
  auto hide = [&] {
    Values cut;
    for (auto [index, score] : llvm::enumerate(scores)) {
      auto [row, column] = locate(index);
      cut.push_back(Term(b, b.isLess(firstKey + column, getEnd(row)))
                        .choose(Term(b, score), kHidden));
    }
    return cut;
  };
  return b.choose(b.isLess(getEnd(firstQuery), firstKey + kBlockKeys), hide,
                  [&] { return scores; });
}

void AttentionSchedule::updateSoftmax(State &state, Values &scores) {
  for (int64_t own : {0, 1}) {
    auto forEach = [&](Values &accumulators, function_ref<Term(Term)> update) {
      for (auto [index, each] : llvm::enumerate(accumulators))
        if (getQueryOf(index) == own)
          each = update({b, each});
    };
    Term before(b, state.peaks[own]), peak = before;
    forEach(scores, [&](Term score) {
      peak = peak.apply<arith::MaxNumFOp>(score);
      return score;
    });
    state.peaks[own] = peak = combineLanes<arith::MaxNumFOp>(peak);
    // A query that has seen only hidden keys has weights of 0.
    Term shift = peak.eq(kHidden).choose(0, peak);
    Term decay = exponentiate(before - shift), sum = constant(0);
    forEach(scores, [&](Term score) {
      Term weight = exponentiate(score - shift);
      sum = sum + weight;
      return weight;
    });
    state.sums[own] = Term(b, state.sums[own]) * decay + sum;
    forEach(state.results, [&](Term result) { return result * decay; });
  }
}

void AttentionSchedule::storeResults(const State &state) {
  for (int64_t own : {0, 1}) {
    Term sum = combineLanes<arith::AddFOp>({b, state.sums[own]});
    Term inverse = constant(1) / sum.eq(0).choose(1, sum);
    b.branch(b.isLess(locate(2 * own).first, queries), [&] {
      for (auto [index, result] : llvm::enumerate(state.results)) {
        if (getQueryOf(index) != own)
          continue;
        auto [row, column] = locate(index);
        b.store(b.getMemory(output.buffer),
                output.getMatrix(batch).locate({row, column}),
                Value(Term(b, result) * inverse));
      }
    });
  }
}

void AttentionSchedule::emitBlock() {
  constexpr int64_t threads = kAttentionWarps * kWarpSize;
  Type element = query.getElementType();
  auto padded = [](int64_t size) { return int64_t(llvm::PowerOf2Ceil(size)); };
  // The keys are the K of both of their tiles, along which those advance.
  auto byColumns = [&](View view, int64_t columns) {
    std::swap(view.strides.back(), view.strides.end()[-2]);
    return Matrix(view, columns, keys);
  };
  Matrix queryMatrix(query, queries, features),
      keyMatrix = byColumns(key, features),
      valueMatrix = byColumns(value, values);
  Pipeline pipeline{threads, kBlockKeys, 2};
  OperandTile queryTile(b, queryMatrix, batch, firstQuery, kBlockQueries,
                        {threads, padded(features), 1}),
      keyTile(b, keyMatrix, batch, 0, padded(features), pipeline),
      valueTile(b, valueMatrix, batch, 0, padded(values), pipeline);

  Index steps =
      ceilDiv(op.getCausal() ? min(keys, firstQuery + kBlockQueries) : keys,
              kBlockKeys);
  auto fetch = [&](Index step) {
    b.branch(b.isLess(step, steps), [&] {
      keyTile.fetch(step);
      valueTile.fetch(step);
    });
    NVVM::CpAsyncCommitGroupOp::create(b);
  };
  queryTile.fetch(0);
  NVVM::CpAsyncCommitGroupOp::create(b);
  fetch(0);
  NVVM::CpAsyncWaitGroupOp::create(b, 1);
  b.barrier();
  int64_t length = getFragmentK(element);
  SmallVector<Values> queryFragments;
  for (int64_t k = 0; k < features; k += length)
    queryFragments.push_back(loadFragment(
        b, queryTile, 0, b.getThread() / kWarpSize * kFragmentRows, k));

  auto takeKeys = [&](Index step, ValueRange carried) {
    NVVM::CpAsyncWaitGroupOp::create(b, 0);
    // This step's tiles have landed, and the last step's are free.
    b.barrier();
    fetch(step + 1);
    Values scores = getZeros(kBlockKeys);
    for (int64_t k = 0; k < features; k += length)
      for (int64_t line = 0; line < kBlockKeys; line += kFragmentRows)
        multiplyFragments(
            b, element, queryFragments[k / length],
            loadFragment(b, keyTile, step, line, k, /*isTransposed=*/true),
            takeColumns(scores, line));
    scores = adjustScores(scores, step * kBlockKeys);
    State state = State::unpack(carried);
    updateSoftmax(state, scores);
    // Two fragments of results are laid out as one of a left operand.
    for (int64_t k = 0; k < kBlockKeys; k += length) {
      Values weights;
      for (ArrayRef<Value> rest = takeColumns(scores, k); !rest.empty();
           rest = rest.drop_front(2))
        weights.push_back(packWord(b, element, rest[0], rest[1]));
      for (int64_t line = 0; line < values; line += kFragmentRows)
        multiplyFragments(b, element, weights,
                          loadFragment(b, valueTile, step, line, k),
                          takeColumns(state.results, line));
    }
    return state.pack();
  };
  State start{Values(2, constant(kHidden)), Values(2, constant(0)),
              getZeros(values)};
  storeResults(State::unpack(b.loop(0, steps, 1, start.pack(), takeKeys)));
}

void AttentionSchedule::emit() {
  Indices counts = batchSizes;
  counts.push_back(ceilDiv(queries, kBlockQueries));
  b.launch(
      product(counts), kAttentionWarps * kWarpSize, /*isNarrow=*/false, [&] {
        batch = delinearize(b.getBlock(), counts);
        // The last queries see the most keys, so they start first.
        firstQuery = (counts.back() - 1 - batch.pop_back_val()) * kBlockQueries;
        emitBlock();
      });
}

bool suitsTensorCores(kernel::AttentionOp op, const Chip &chip) {
  auto view = op.getQuery().getDefiningOp<kernel::ViewOp>();
  return chip.isAmpereOrNewer() &&
         isNarrowAttention(
             getElementTypeOrSelf(view.getBuffer()),
             getConstantIntValue(op.getSizes().drop_back().back()),
             getConstantIntValue(op.getSizes().back()));
}

void emitAttention(Emitter &b, kernel::AttentionOp op) {
  AttentionSchedule(b, op).emit();
}

} // namespace tenon::cuda
