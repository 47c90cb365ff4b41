#include "AttentionTiles.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

#include <numbers>

using namespace mlir;

namespace tenon::cuda {

static constexpr double kHidden = -std::numeric_limits<double>::infinity();

/// The accumulators of 16 columns, from `column` on.
static auto takeColumns(auto accumulators, int64_t column) {
  return accumulators.slice(column / kFragmentColumns * kFragmentResults,
                            2 * kFragmentResults);
}

Values getZeroAccumulators(Emitter &b, int64_t columns) {
  return Values(columns / kFragmentColumns * kFragmentResults,
                makeConstant(b, b.getF32Type(), 0));
}

std::pair<Index, Index> locateAccumulator(Emitter &b, size_t index) {
  Index warp = b.getThread() / kWarpSize, lane = b.getThread() % kWarpSize;
  return {warp * kFragmentRows + lane / 4 + 8 * getRowOf(index),
          lane % 4 * 2 +
              int64_t(index / kFragmentResults * kFragmentColumns + index % 2)};
}

void storeAccumulators(Emitter &b, const Rows &target, ArrayRef<Index> batch,
                       Index first, ValueRange accumulators) {
  const View &view = target.view;
  bool storesPairs =
      view.strides.back().is(1) && view.offset.isMultipleOf(2) &&
      llvm::all_of(ArrayRef(view.strides).drop_back(),
                   [](Index stride) { return stride.isMultipleOf(2); });
  size_t width = storesPairs ? 2 : 1;
  for (int64_t own : {0, 1}) {
    Index row = first + locateAccumulator(b, 2 * own).first;
    b.branch(b.isLess(row, target.count), [&] {
      for (size_t index = 0; index < accumulators.size(); index += width) {
        if (getRowOf(index) != own)
          continue;
        Values values = accumulators.slice(index, width);
        for (Value &value : values)
          if (value.getType() != view.getElementType())
            value = arith::TruncFOp::create(b, view.getElementType(), value);
        b.store(b.getMemory(view.buffer),
                view.getMatrix(batch).locate(
                    {row, locateAccumulator(b, index).second}),
                values);
      }
    });
  }
}

static int64_t getPaddedColumns(const Rows &rows) {
  return int64_t(llvm::PowerOf2Ceil(rows.columns));
}

KeptTile::KeptTile(Emitter &b, const Rows &rows, ArrayRef<Index> batch,
                   Index first)
    : b(b), matrix(rows.view, rows.count, rows.columns),
      tile(b, matrix, batch, first, kKeptRows,
           {kAttentionThreads, getPaddedColumns(rows), 1}) {
  tile.fetch(0);
  NVVM::CpAsyncCommitGroupOp::create(b);
}

Values KeptTile::load(int64_t column) const {
  return loadFragment(b, tile, 0, b.getThread() / kWarpSize * kFragmentRows,
                      column);
}

/// A tile advances along K, so the rows take that role.
static Matrix getByColumns(Rows rows) {
  std::swap(rows.view.strides.back(), rows.view.strides.end()[-2]);
  return {rows.view, rows.columns, rows.count};
}

StreamedTile::StreamedTile(Emitter &b, const Rows &rows, ArrayRef<Index> batch,
                           int64_t stepLength)
    : b(b), columns(rows.columns), stepLength(stepLength),
      matrix(getByColumns(rows)),
      tile(b, matrix, batch, 0, getPaddedColumns(rows),
           {kAttentionThreads, stepLength, 2}) {}

Values
StreamedTile::multiplyTransposed(Index step,
                                 function_ref<Values(int64_t)> loadKept) const {
  Type element = tile.shared.element;
  Values products = getZeroAccumulators(b, stepLength);
  for (int64_t k = 0; k < columns; k += getFragmentK(element)) {
    Values kept = loadKept(k);
    for (int64_t row = 0; row < stepLength; row += kFragmentRows)
      multiplyFragments(
          b, element, kept,
          loadFragment(b, tile, step, row, k, /*isTransposed=*/true),
          takeColumns(MutableArrayRef(products), row));
  }
  return products;
}

void StreamedTile::accumulate(Index step, ArrayRef<Value> weights,
                              MutableArrayRef<Value> accumulators) const {
  Type element = tile.shared.element;
  for (int64_t k = 0; k < stepLength; k += getFragmentK(element)) {
    // Two fragments of results are laid out as one of a left operand.
    Values words;
    for (ArrayRef<Value> rest = takeColumns(weights, k); !rest.empty();
         rest = rest.drop_front(2))
      words.push_back(packWord(b, element, rest[0], rest[1]));
    for (int64_t column = 0; column < columns; column += kFragmentRows)
      multiplyFragments(b, element, words,
                        loadFragment(b, tile, step, column, k),
                        takeColumns(accumulators, column));
  }
}

Stream::Stream(Emitter &b, const StreamedTile &first,
               const StreamedTile &second, Index begin, Index end)
    : b(b), first(first), second(second), begin(begin), end(end) {
  fetch(begin);
}

void Stream::fetch(Index step) {
  b.branch(b.isLess(step, end), [&] {
    first.fetch(step);
    second.fetch(step);
  });
  NVVM::CpAsyncCommitGroupOp::create(b);
}

void Stream::awaitKeptTiles() {
  NVVM::CpAsyncWaitGroupOp::create(b, 1);
  b.barrier();
}

Values Stream::run(ValueRange carried,
                   function_ref<Values(Index, ValueRange)> body) {
  return b.loop(begin, end, 1, carried, [&](Index step, ValueRange sofar) {
    NVVM::CpAsyncWaitGroupOp::create(b, 0);
    // This step's tiles have landed, and the last step's are free.
    b.barrier();
    fetch(step + 1);
    return body(step, sofar);
  });
}

Values ScoreRule::apply(Emitter &b, Values products, ArrayRef<Index> batch,
                        Index firstQuery, Index firstKey,
                        bool isTransposed) const {
  auto locate = [&](size_t index) {
    auto [row, column] = locateAccumulator(b, index);
    return isTransposed ? std::pair(firstQuery + column, firstKey + row)
                        : std::pair(firstQuery + row, firstKey + column);
  };
  Values scores;
  for (auto [index, each] : llvm::enumerate(products)) {
    Term score = Term(b, each) * Term(b, scale);
    if (mask.buffer) {
      auto [query, key] = locate(index);
      Index position = mask.getMatrix(batch).locate(
          {min(query, queries - 1), min(key, keys - 1)});
      score = score + Term(b, b.load(b.getMemory(mask.buffer), position)[0]);
    }
    scores.push_back(score);
  }

  auto columns = int64_t(scores.size()) / kFragmentResults * kFragmentColumns;
  if (!isCausal && (isTransposed ? queries : keys).isMultipleOf(columns))
    return scores;
  auto isVisible = [&](Index query, Index key) {
    if (!isTransposed)
      return b.isLess(key, countKeys(query + 1));
    return b.both(b.isLess(query, queries),
                  isCausal ? b.isLess(key, query + 1) : b.getTrue());
  };
  auto hide = [&] {
    Values cut;
    for (auto [index, score] : llvm::enumerate(scores))
      cut.push_back(Term(b, std::apply(isVisible, locate(index)))
                        .choose(Term(b, score), kHidden));
    return cut;
  };
  Index lastKey = firstKey + ((isTransposed ? kKeptRows : columns) - 1);
  Value seesAll = isVisible(firstQuery, lastKey);
  if (isTransposed)
    seesAll = b.both(seesAll, b.isLess(firstQuery + (columns - 1), queries));
  return b.choose(seesAll, [&] { return scores; }, hide);
}

Term exponentiate(Term x) {
  return (x * std::numbers::log2e).apply<math::Exp2Op>();
}

Values RunningSoftmax::start(Emitter &b, int64_t columns) {
  Values packed(2, makeConstant(b, b.getF32Type(), kHidden));
  packed.append(2, makeConstant(b, b.getF32Type(), 0));
  packed.append(getZeroAccumulators(b, columns));
  return packed;
}

RunningSoftmax::RunningSoftmax(Emitter &b, ValueRange packed)
    : accumulators(packed.drop_front(4)), b(b), peaks(packed.take_front(2)),
      sums(packed.slice(2, 2)) {}

Values RunningSoftmax::pack() const {
  return llvm::to_vector_of<Value, 4>(
      llvm::concat<const Value>(peaks, sums, accumulators));
}

template <typename Op>
static Term combineLanes(Emitter &b, Term own) {
  for (int64_t bit : {1, 2})
    own = own.apply<Op>(Term(b, b.shuffle(own, bit)));
  return own;
}

void RunningSoftmax::update(Values &scores) {
  for (int64_t own : {0, 1}) {
    auto forEach = [&](Values &all, function_ref<Term(Term)> compute) {
      for (auto [index, each] : llvm::enumerate(all))
        if (getRowOf(index) == own)
          each = compute({b, each});
    };
    Term before(b, peaks[own]), peak = before;
    forEach(scores, [&](Term score) {
      peak = peak.apply<arith::MaxNumFOp>(score);
      return score;
    });
    peaks[own] = combineLanes<arith::MaxNumFOp>(b, peak);
    Term shift = getShift(own), decay = exponentiate(before - shift),
         sum = shift.like(0);
    forEach(scores, [&](Term score) {
      Term weight = exponentiate(score - shift);
      sum = sum + weight;
      return weight;
    });
    sums[own] = Term(b, sums[own]) * decay + sum;
    forEach(accumulators, [&](Term each) { return each * decay; });
  }
}

Term RunningSoftmax::getShift(int64_t row) const {
  // A query that has seen only hidden keys has weights of 0.
  Term peak(b, peaks[row]);
  return peak.eq(kHidden).choose(0, peak);
}

Term RunningSoftmax::getInverse(int64_t row) const {
  Term sum = sumLanes({b, sums[row]});
  return sum.like(1) / sum.eq(0).choose(1, sum);
}

Term RunningSoftmax::sumLanes(Term own) const {
  return combineLanes<arith::AddFOp>(b, own);
}

} // namespace tenon::cuda
