// Attention for a few queries, as in decoding. The keys and the values are read
// in place, at their own width, and only as far as the mask leaves any visible.
// Lanes run along the features. A task stores the scores of its queries, so it
// passes over the keys once, and then over the values.

#include "Tiling.h"
#include "Vectorizer.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cpu {

/// The keys that stay in the L1 cache while each query of a task takes them.
static constexpr int64_t kBlockKeys = 64;
/// Heads that share their keys are one task if that leaves this many tasks.
static constexpr int64_t kMinTasks = 8;

namespace {
class FewQueries {
public:
  FewQueries(Emitter &b, kernel::AttentionOp op);
  void run();

private:
  /// One query of a task.
  struct Query {
    /// Among the batch and the queries.
    Indices point;
    /// Where its scores start, and how many keys it sees.
    Index scores, end;
  };

  View read(Value view, ArrayRef<Index> point) {
    return View::read(b, view).getMatrix(point);
  }
  /// The keys or the values that a query reads.
  View readCache(Value view, const Query &query) {
    return read(view, ArrayRef(query.point).drop_back());
  }
  Term load(const View &matrix, Index row, Index column, const Lanes &lanes) {
    return {b, loadVector(b, matrix.buffer, matrix.locate({row, column}),
                          matrix.strides[1], lanes)};
  }
  Term splat(Value scalar, int64_t lanes) {
    return {b, vector::BroadcastOp::create(b, VectorType::get(lanes, element),
                                           scalar)};
  }
  Term splat(double value, int64_t lanes) {
    return makeConstant(b, VectorType::get(lanes, element), value);
  }

  Term multiplyKeys(const Query &query, Index first);
  void storeScores(const Query &query, Index first);
  void normalize(const Query &query);
  void addValues(const Query &query, Index begin, Index end);
  void emitTask(const Box &box);

  Emitter &b;
  kernel::AttentionOp op;
  Type element;
  int64_t width;
  /// The batch, and then the queries.
  Indices sizes;
  Index keys, features, values;
  Value scores;
};
} // namespace

FewQueries::FewQueries(Emitter &b, kernel::AttentionOp op)
    : b(b), op(op), element(op.getScale().getType()),
      width(b.machine.vectorBytes / getByteSize(element)) {
  for (Value size : op.getSizes())
    sizes.emplace_back(b, size);
  values = sizes.pop_back_val();
  features = sizes.pop_back_val();
  keys = sizes.pop_back_val();
}

/// The dot products with a vector's worth of keys. Those past the end repeat
/// the last.
Term FewQueries::multiplyKeys(const Query &query, Index first) {
  View own = read(op.getQuery(), query.point),
       cache = readCache(op.getKey(), query);
  Indices rows;
  for (int64_t lane = 0; lane < width; ++lane)
    rows.push_back(min(first + lane, query.end - 1));
  auto step = [&](Index number, ValueRange sofar) {
    Index column = number * width;
    Lanes lanes =
        b.getLanes(width, Emitter::getExtent(features, width, column));
    Term factor = load(own, 0, column, lanes);
    Values sums;
    for (auto [row, sum] : llvm::zip(rows, sofar)) {
      Value next = vector::FMAOp::create(b, factor,
                                         load(cache, row, column, lanes), sum);
      sums.push_back(
          lanes.mask
              ? Value(Term(b, lanes.mask).choose({b, next}, Term(b, sum)))
              : next);
    }
    return sums;
  };
  Values sums = b.loop(0, ceilDiv(features, width), 1,
                       Values(width, splat(0.0, width)), step);
  // A transposition that adds as it goes leaves each sum in a lane of its own.
  for (int64_t bit = width / 2; bit > 0; bit /= 2) {
    for (int64_t row = 0; row < bit; ++row) {
      auto [low, high] = swapLaneBit(b, sums[row], sums[row + bit], bit);
      sums[row] = Term(b, low) + Term(b, high);
    }
  }
  return {b, sums.front()};
}

void FewQueries::storeScores(const Query &query, Index first) {
  Lanes lanes = b.getLanes(width, min(query.end - first, width));
  Term score = multiplyKeys(query, first) * splat(op.getScale(), width);
  if (op.getMask())
    score = score + load(read(op.getMask(), query.point), 0, first, lanes);
  if (lanes.mask)
    score = Term(b, lanes.mask).choose(score, kHiddenScore);
  storeVector(b, score, scores, query.scores + first, 1, {width, width});
}

/// Turns a query's scores into weights, and clears its result.
void FewQueries::normalize(const Query &query) {
  View row{scores, query.scores, {0, 1}};
  Lanes all{width, width};
  auto sweep = [&](double start, vector::CombiningKind kind,
                   function_ref<Term(Term, Term, Index)> update) {
    Values last = b.loop(
        0, query.end, width, Value(splat(start, width)),
        [&](Index first, ValueRange sofar) -> Values {
          return {update({b, sofar[0]}, load(row, 0, first, all), first)};
        });
    return splat(vector::ReductionOp::create(b, kind, last[0],
                                             arith::FastMathFlags::reassoc),
                 width);
  };
  Term peak = sweep(kHiddenScore, vector::CombiningKind::MAXNUMF,
                    [](Term most, Term score, Index) {
                      return (score > most).choose(score, most);
                    });
  // A query that sees only hidden keys has weights of 0.
  Term shift = peak.eq(kHiddenScore).choose(0, peak);
  Term sum = sweep(
      0, vector::CombiningKind::ADD, [&](Term total, Term score, Index first) {
        Term weight = (score - shift).apply<math::ExpOp>();
        storeVector(b, weight, scores, query.scores + first, 1, all);
        return total + weight;
      });
  Term inverse = sum.like(1) / sum.eq(0).choose(1, sum);
  b.loop(ceilDiv(query.end, width), [&](Index number) {
    storeVector(b, load(row, 0, number * width, all) * inverse, scores,
                query.scores + number * width, 1, all);
  });
  View result = read(op.getOutput(), query.point);
  b.vectors(values, width, [&](Index column, const Lanes &lanes) {
    storeVector(b, splat(0.0, lanes.width), result.buffer,
                result.locate({0, column}), result.strides[1], lanes);
  });
}

void FewQueries::addValues(const Query &query, Index begin, Index end) {
  View result = read(op.getOutput(), query.point),
       cache = readCache(op.getValue(), query);
  b.vectors(values, 4 * width, [&](Index column, const Lanes &lanes) {
    auto step = [&](Index key, ValueRange sofar) -> Values {
      Value weight = vector::ExtractOp::create(
          b, loadVector(b, scores, query.scores + key, 1, {}), 0);
      return {vector::FMAOp::create(b, splat(weight, lanes.width),
                                    load(cache, key, column, lanes), sofar[0])};
    };
    Term sum(b, b.loop(begin, end, 1, Value(splat(0.0, lanes.width)), step)[0]);
    storeVector(b, load(result, 0, column, lanes) + sum, result.buffer,
                result.locate({0, column}), result.strides[1], lanes);
  });
}

void FewQueries::emitTask(const Box &box) {
  auto getPoint = [&](Index number) {
    Indices point = delinearize(number, box.extent);
    for (auto [index, begin] : llvm::zip(point, box.begin))
      index = index + begin;
    return point;
  };
  Index count = product(box.extent);
  Index end(b, b.loop(0, count, 1, Index(0).get(b),
                      [&](Index number, ValueRange most) -> Values {
                        Index own = countVisibleKeys(b, op, getPoint(number));
                        return {max(Index(b, most[0]), own).get(b)};
                      })[0]);
  Index pitch = roundUp(end, width);
  scores = b.allocateScratch(element, count * pitch);
  auto forQueries = [&](function_ref<void(const Query &)> body) {
    b.loop(count, [&](Index number) {
      Indices point = getPoint(number);
      body({point, number * pitch, countVisibleKeys(b, op, point)});
    });
  };
  auto forBlocks = [&](function_ref<void(const Query &, Index, Index)> body) {
    b.blocks(end, kBlockKeys, [&](Index begin, Index extent) {
      forQueries([&](const Query &query) {
        body(query, begin, max(min(begin + extent, query.end), begin));
      });
    });
  };

  forBlocks([&](const Query &query, Index begin, Index stop) {
    b.loop(ceilDiv(stop - begin, width),
           [&](Index number) { storeScores(query, begin + number * width); });
  });
  forQueries([&](const Query &query) { normalize(query); });
  forBlocks([&](const Query &query, Index begin, Index stop) {
    addValues(query, begin, stop);
  });
}

void FewQueries::run() {
  Indices tile(sizes.size(), 1);
  tile.back() = max(sizes.back(), 1);
  size_t batch = sizes.size() - 1;
  if (batch > 0 && View::read(b, op.getKey()).strides[batch - 1].is(0) &&
      estimate(ArrayRef(sizes).take_front(batch - 1)) >= kMinTasks)
    tile[batch - 1] = max(sizes[batch - 1], 1);
  forTiles(b, sizes, tile, product(tile) * keys * (features + values),
           [&](const Box &box) { emitTask(box); });
}

void emitFewQueries(Emitter &b, kernel::AttentionOp op) {
  FewQueries(b, op).run();
}

} // namespace tenon::cpu
