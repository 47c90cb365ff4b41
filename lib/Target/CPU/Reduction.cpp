// Reductions. Each loop and each block of a long one starts a fresh total,
// which keeps the rounding error of a sum far below that of one running total.

#include "Stages.h"
#include "Vectorizer.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cpu {

/// Elements along the lanes, and rows across them, that make one block.
static constexpr int64_t kBlockLength = 4096;
static constexpr int64_t kBlockRows = 32;
/// About the most times that a column's total in memory is added to.
static constexpr int64_t kMaxSweeps = 128;

/// A short body needs several totals in flight to hide the combiner's latency.
static int64_t getUnrolledWidth(const Emitter &b, const Stage &stage) {
  bool isShort = stage.body->getOperations().size() <= 12 &&
                 stage.body->getOps<math::ExpOp>().empty();
  return b.getWidth() * (isShort ? 4 : 1);
}

/// Combines the halves of `totals` until it has `width` lanes.
static Value foldLanes(Emitter &b, const Stage &stage, Value totals,
                       int64_t width) {
  for (int64_t half = cast<VectorType>(totals.getType()).getNumElements() / 2;
       half >= width; half /= 2) {
    auto take = [&](int64_t begin) {
      return vector::ShuffleOp::create(
          b, totals, totals, llvm::to_vector(llvm::seq(begin, begin + half)));
    };
    Value low = take(0), high = take(half);
    totals = combine(b, stage, low, high);
  }
  return totals;
}

/// Combines `term` over `count` iterations.
static Value accumulate(Emitter &b, const Stage &stage, Index count,
                        int64_t width, function_ref<Value(Index)> term) {
  return b.loop(0, count, 1, getIdentity(b, stage, width),
                [&](Index index, ValueRange total) -> Values {
                  return {combine(b, stage, total[0], term(index))};
                })[0];
}

/// Combines `term` over the reduction loops from `loop` on, but for `skipped`.
static Value accumulateLoops(Emitter &b, const Stage &stage, Indices point,
                             unsigned loop, unsigned skipped, int64_t width,
                             function_ref<Value(Indices)> term) {
  if (loop == stage.sizes.size())
    return term(point);
  auto inner = [&](Index index) {
    point[loop] = index;
    return accumulateLoops(b, stage, point, loop + 1, skipped, width, term);
  };
  return loop == skipped
             ? inner(0)
             : accumulate(b, stage, stage.sizes[loop], width, inner);
}

/// The totals, in `width` lanes, of `length` elements along `loop` from
/// `point`.
static Value reduceRun(Emitter &b, const Stage &stage, Indices point,
                       unsigned loop, Index length, int64_t width) {
  Index begin = point[loop];
  auto term = [&](Index offset, const Lanes &lanes) -> Value {
    point[loop] = begin + offset;
    Value value = evaluate(b, stage, point, loop, lanes);
    if (!lanes.mask)
      return value;
    return arith::SelectOp::create(b, lanes.mask, value,
                                   getIdentity(b, stage, lanes.width));
  };
  int64_t wide = width == b.getWidth() ? getUnrolledWidth(b, stage) : width;
  Index count = length / wide, done = count * wide;
  Value totals = accumulate(b, stage, count, wide, [&](Index number) {
    return term(number * wide, {wide, wide});
  });
  totals = foldLanes(b, stage, totals, width);
  if (length.isMultipleOf(wide))
    return totals;
  Index rest = length - done;
  return b.loop(
      0, ceilDiv(rest, width), 1, totals,
      [&](Index number, ValueRange total) -> Values {
        Index start = number * width;
        Lanes lanes = b.getLanes(width, Emitter::getExtent(rest, width, start));
        return {combine(b, stage, total[0], term(done + start, lanes))};
      })[0];
}

/// The vector loop is a reduction loop.
static void reduceAlongLanes(Emitter &b, const Stage &stage, unsigned loop) {
  Index length = stage.sizes[loop];
  auto width = std::min<int64_t>(
      b.getWidth(), llvm::PowerOf2Ceil(std::max<int64_t>(estimate(length), 1)));
  auto reduceRow = [&](Indices point) {
    return accumulate(
        b, stage, ceilDiv(length, kBlockLength), width, [&](Index number) {
          point[loop] = number * kBlockLength;
          return reduceRun(
              b, stage, point, loop,
              Emitter::getExtent(length, kBlockLength, point[loop]), width);
        });
  };
  b.loops(stage.getParallelSizes(), [&](Indices point) {
    point.resize(stage.sizes.size());
    Value totals = accumulateLoops(b, stage, point, stage.parallelCount, loop,
                                   width, reduceRow);
    storeVector(b, foldLanes(b, stage, totals, 1), stage.output.buffer,
                stage.output.locate(point), 1, {});
  });
}

/// The vector loop is parallel. A block of rows is swept from side to side, so
/// that memory is read in order.
static void reduceAcrossLanes(Emitter &b, const Stage &stage, unsigned loop) {
  const View &output = stage.output;
  Indices outer(stage.getParallelSizes());
  outer[loop] = 1;
  unsigned first = stage.parallelCount;
  std::optional<int64_t> rows = stage.sizes[first].getConstant();
  bool isBlocked = !rows || *rows > kBlockRows;

  b.loops(outer, [&](Indices point) {
    point.resize(stage.sizes.size());
    auto sweep = [&](int64_t width, function_ref<Value(const Lanes &)> update) {
      b.vectors(stage.sizes[loop], width, [&](Index start, const Lanes &lanes) {
        point[loop] = start;
        storeVector(b, update(lanes), output.buffer, output.locate(point),
                    output.strides[loop], lanes);
      });
    };
    auto sweepBlock = [&](const Stage &block) {
      sweep(getUnrolledWidth(b, stage), [&](const Lanes &lanes) {
        Index length = block.sizes[first];
        Value totals = accumulate(
            b, stage, ceilDiv(length, kBlockRows), lanes.width,
            [&](Index number) {
              Index begin = number * kBlockRows;
              Stage part = block.slice(
                  first, begin, Emitter::getExtent(length, kBlockRows, begin));
              return accumulateLoops(b, part, point, first, loop, lanes.width,
                                     [&](const Indices &at) {
                                       return evaluate(b, part, at, loop,
                                                       lanes);
                                     });
            });
        if (!isBlocked)
          return totals;
        return combine(b, stage,
                       loadVector(b, output.buffer, output.locate(point),
                                  output.strides[loop], lanes),
                       totals);
      });
    };
    if (!isBlocked)
      return sweepBlock(stage);
    sweep(b.getWidth(), [&](const Lanes &lanes) {
      return getIdentity(b, stage, lanes.width);
    });
    // A long loop takes several blocks in a sweep, so that no total has too
    // many terms.
    Index length = stage.sizes[first];
    b.blocks(length, max(length / (kMaxSweeps * kBlockRows), 1) * kBlockRows,
             [&](Index begin, Index extent) {
               sweepBlock(stage.slice(first, begin, extent));
             });
  });
}

void emitReduction(Emitter &b, const Stage &stage, const VectorPlan &plan) {
  if (plan.loop < stage.parallelCount)
    reduceAcrossLanes(b, stage, plan.loop);
  else
    reduceAlongLanes(b, stage, plan.loop);
}

} // namespace tenon::cpu
