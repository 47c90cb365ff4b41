// Reductions. Each loop, and each block of a long one, starts fresh
// accumulators. That keeps the rounding error of a sum far below that of one
// running sum.
//
// A list of accumulators holds those of one result after those of another.

#include "Stages.h"

#include "IntegerDot.h"
#include "Vectorizer.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tenon/Dialect/Ops.h"
#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cpu {

/// Elements along the lanes, and rows across them, that make one block.
static constexpr int64_t kBlockLength = 4096;
static constexpr int64_t kBlockRows = 32;
/// About the most times that a column's accumulator in memory is updated.
static constexpr int64_t kMaxSweeps = 128;
/// This many registers of accumulators hide the combiner's latency.
static constexpr int64_t kMaxAccumulators = 8;
/// Shorter rows, in bytes, are not worth a prefetch each.
static constexpr int64_t kMinStreamedPitch = 512;
/// How far ahead each of a few streams is prefetched, in bytes.
static constexpr int64_t kRowDistance = 1024;

/// Combines the halves of each accumulator until it has `width` lanes.
static Values foldLanes(Emitter &b, const Stage &stage, Values accumulators,
                        int64_t width) {
  for (int64_t half =
           cast<VectorType>(accumulators.front().getType()).getNumElements() /
           2;
       half >= width; half /= 2) {
    auto take = [&](int64_t begin) {
      return llvm::map_to_vector<4>(accumulators, [&](Value each) -> Value {
        return vector::ShuffleOp::create(
            b, each, each, llvm::to_vector(llvm::seq(begin, begin + half)));
      });
    };
    Values low = take(0), high = take(half);
    accumulators = combine(b, stage, low, high);
  }
  return accumulators;
}

/// Stores one result's accumulators at `point`, with the lanes along `loop`.
static void storeResult(Emitter &b, const Stage &stage, ValueRange accumulators,
                        ArrayRef<Index> point, std::optional<unsigned> loop,
                        const Lanes &lanes) {
  for (auto [output, value] : llvm::zip_equal(stage.outputs, accumulators))
    storeVector(b, value, output.buffer, output.locate(point),
                loop ? output.strides[*loop] : 1, lanes);
}

/// The accumulators of the result at `position` in a list.
static ArrayRef<Value>
getResult(const Stage &stage, ArrayRef<Value> accumulators, size_t position) {
  return accumulators.slice(position * stage.outputs.size(),
                            stage.outputs.size());
}

/// Combines `terms` with `start` over `count` iterations.
static Values accumulate(Emitter &b, const Stage &stage, Index count,
                         ValueRange start, function_ref<Values(Index)> terms) {
  return b.loop(0, count, 1, start, [&](Index index, ValueRange accumulators) {
    return combine(b, stage, accumulators, terms(index));
  });
}

/// Combines `terms` over the reduction loops from `loop` on, but for `skipped`.
static Values accumulateLoops(Emitter &b, const Stage &stage, Indices point,
                              unsigned loop, unsigned skipped,
                              ValueRange identities,
                              function_ref<Values(Indices)> terms) {
  if (loop == stage.sizes.size())
    return terms(point);
  auto inner = [&](Index index) {
    point[loop] = index;
    return accumulateLoops(b, stage, point, loop + 1, skipped, identities,
                           terms);
  };
  return loop == skipped
             ? inner(0)
             : accumulate(b, stage, stage.sizes[loop], identities, inner);
}

static bool isStreamed(const Stage &stage, const View &input, unsigned loop) {
  int64_t pitch =
      input.strides[stage.parallelCount - 1].getConstant().value_or(0);
  return isa<BlockArgument>(input.buffer) && input.strides[loop].is(1) &&
         pitch * getByteSize(input.getElementType()) >= kMinStreamedPitch;
}

bool streamsRows(const Stage &stage, unsigned loop) {
  return stage.parallelCount > 0 && loop >= stage.parallelCount &&
         llvm::any_of(stage.inputs, [&](const View &input) {
           return isStreamed(stage, input, loop);
         });
}

/// Prefetches some lanes further along the row at `point`, or past its end
/// along the row that is `ahead` rows after it.
static void prefetchRow(Emitter &b, const Stage &stage, ArrayRef<Index> point,
                        unsigned loop, int64_t lanes, Index ahead) {
  for (const View &input : stage.inputs) {
    if (!isStreamed(stage, input, loop))
      continue;
    int64_t bytes = getByteSize(input.getElementType());
    Index length = stage.sizes[loop],
          distance = min(length, kRowDistance / bytes);
    Index wrap = select(
        b,
        compare(b, arith::CmpIPredicate::slt, point[loop] + distance, length),
        0, ahead * input.strides[stage.parallelCount - 1] - length);
    for (int64_t lane = 0; lane < lanes; lane += kCacheLine / bytes)
      b.prefetch(input.buffer, input.locate(point) + (wrap + distance) + lane,
                 /*isSoon=*/true);
  }
}

/// Whether `stage` sums in i32 the products of two rows of bytes along `loop`.
static bool isByteDot(const Stage &stage, unsigned loop) {
  auto op = cast<kernel::StageOp>(stage.body->getParentOp());
  return isa_and_present<arith::AddIOp>(
             kernel::getCombiningOp(*stage.combiner)) &&
         stage.getOutput().getElementType().isInteger(32) && op.getFactor(0) &&
         op.getFactor(1) && stage.body->getOps<CheckOp>().empty() &&
         llvm::all_of(stage.inputs, [&](const View &input) {
           return input.strides[loop].is(1);
         });
}

/// The terms of such a stage for two registers of lanes, added in pairs.
static Value multiplyBytes(Emitter &b, const Stage &stage,
                           ArrayRef<Index> point) {
  auto load = [&](unsigned side) {
    const View &input = stage.inputs[stage.getFactor(side)];
    Value bytes = loadVector(b, input.buffer, input.locate(point), 1,
                             {2 * b.getWidth(), 2 * b.getWidth()});
    bool isUnsigned =
        cast<kernel::StageOp>(stage.body->getParentOp()).isFactorUnsigned(side);
    return reinterpret(b, widenIntegers(b, bytes, b.getI16Type(), isUnsigned),
                       b.getI32Type());
  };
  Value lhs = load(0);
  return multiplyPairs(b, lhs, load(1));
}

/// The accumulators, in `width` lanes, of `length` elements along `loop` from
/// `point`, with each of `results` for its parallel part. It prefetches the
/// rows that are `ahead` of those, unless that is 0.
static Values reduceRun(Emitter &b, const Stage &stage,
                        ArrayRef<Indices> results, Indices point, unsigned loop,
                        Index length, int64_t width, Index ahead) {
  Index begin = point[loop];
  bool addsPairs = width == b.getWidth() && isByteDot(stage, loop);
  auto terms = [&](Index offset, const Lanes &lanes) {
    point[loop] = begin + offset;
    Values values;
    for (const Indices &result : results) {
      llvm::copy(result, point.begin());
      if (!ahead.is(0) && !lanes.mask &&
          (stage.parallelCount == 1 ||
           result.end()[-2].is(results.front().end()[-2])))
        prefetchRow(b, stage, point, loop, lanes.width, ahead);
      Values own = addsPairs && lanes.width > width
                       ? Values{multiplyBytes(b, stage, point)}
                       : evaluate(b, stage, point, loop, lanes);
      if (lanes.mask)
        for (auto [value, identity] :
             llvm::zip(own, getIdentities(b, stage, lanes.width)))
          value = arith::SelectOp::create(b, lanes.mask, value, identity);
      values.append(own);
    }
    return values;
  };
  int64_t wide =
      width == b.getWidth() ? getUnrolledWidth(b, stage, loop) : width;
  while (wide > width && wide * int64_t(results.size() * stage.outputs.size()) >
                             kMaxAccumulators * width)
    wide /= 2;
  if (addsPairs)
    wide = 2 * width;
  Index count = length / wide, done = count * wide;
  Values accumulators = foldLanes(
      b, stage,
      accumulate(
          b, stage, count,
          getIdentities(b, stage, addsPairs ? width : wide, results.size()),
          [&](Index number) { return terms(number * wide, {wide, wide}); }),
      width);
  if (length.isMultipleOf(wide))
    return accumulators;
  Index rest = length - done;
  return accumulate(
      b, stage, ceilDiv(rest, width), accumulators, [&](Index number) {
        Index start = number * width;
        return terms(done + start,
                     b.getLanes(width, Emitter::getExtent(rest, width, start)));
      });
}

/// Gives `body` the parallel points in groups, of `group` along each loop. A
/// group that reaches past the end repeats the last point.
///
/// If it `streams`, each member of a group walks its own part of the last loop.
/// One core reads memory faster in a few separate streams than in one. `body`
/// then also gets how many rows further on each stream continues, which after
/// the last group is in the next tile.
static void forGroups(Emitter &b, ArrayRef<Index> sizes,
                      ArrayRef<int64_t> group, bool streams,
                      function_ref<void(ArrayRef<Indices>, Index)> body) {
  Indices counts;
  for (auto [size, length] : llvm::zip_equal(sizes, group))
    counts.push_back(ceilDiv(size, length));
  b.loops(counts, [&](const Indices &numbers) {
    SmallVector<Indices> points(1);
    for (auto [loop, number, size, length] :
         llvm::enumerate(numbers, sizes, group)) {
      SmallVector<Indices> longer;
      for (int64_t step : llvm::seq(length)) {
        Index index = streams && loop + 1 == sizes.size()
                          ? number + counts.back() * step
                          : number * length + step;
        if (step > 0 && !size.isMultipleOf(length))
          index = min(index, size - 1);
        for (const Indices &point : points)
          longer.emplace_back(point).push_back(index);
      }
      points = std::move(longer);
    }
    if (!streams)
      return body(points, 0);
    Index last = counts.back() - 1;
    body(points,
         select(b, compare(b, arith::CmpIPredicate::eq, numbers.back(), last),
                sizes.back() - last, 1));
  });
}

void reduceAlongLanes(Emitter &b, const Stage &stage, unsigned loop,
                      ArrayRef<int64_t> group) {
  Index length = stage.sizes[loop];
  auto width = std::min<int64_t>(
      b.getWidth(), llvm::PowerOf2Ceil(std::max<int64_t>(estimate(length), 1)));
  bool streams = streamsRows(stage, loop) && group.back() > 1;
  forGroups(
      b, stage.getParallelSizes(), group, streams,
      [&](ArrayRef<Indices> results, Index ahead) {
        Values identities = getIdentities(b, stage, width, results.size());
        auto reduceRow = [&](const Indices &row) {
          return accumulate(b, stage, ceilDiv(length, kBlockLength), identities,
                            [&](Index number) {
                              Indices point = row;
                              point[loop] = number * kBlockLength;
                              return reduceRun(b, stage, results, point, loop,
                                               Emitter::getExtent(length,
                                                                  kBlockLength,
                                                                  point[loop]),
                                               width, ahead);
                            });
        };
        Values accumulators =
            accumulateLoops(b, stage, Indices(stage.sizes.size()),
                            stage.parallelCount, loop, identities, reduceRow);
        for (auto [position, result] : llvm::enumerate(results)) {
          Indices point = result;
          point.resize(stage.sizes.size());
          storeResult(
              b, stage,
              foldLanes(b, stage,
                        Values(getResult(stage, accumulators, position)), 1),
              point, std::nullopt, {});
        }
      });
}

/// The vector loop is parallel. A block of rows is swept from side to side, so
/// that memory is read in order.
static void reduceAcrossLanes(Emitter &b, const Stage &stage, unsigned loop) {
  Indices outer(stage.getParallelSizes());
  outer[loop] = 1;
  unsigned first = stage.parallelCount;
  std::optional<int64_t> rows = stage.sizes[first].getConstant();
  bool isBlocked = !rows || *rows > kBlockRows;

  b.loops(outer, [&](Indices point) {
    point.resize(stage.sizes.size());
    auto sweep = [&](int64_t width,
                     function_ref<Values(const Lanes &)> update) {
      b.vectors(stage.sizes[loop], width, [&](Index start, const Lanes &lanes) {
        point[loop] = start;
        storeResult(b, stage, update(lanes), point, loop, lanes);
      });
    };
    auto sweepBlock = [&](const Stage &block) {
      sweep(getUnrolledWidth(b, stage, loop), [&](const Lanes &lanes) {
        Index length = block.sizes[first];
        Values identities = getIdentities(b, stage, lanes.width);
        Values accumulators = accumulate(
            b, stage, ceilDiv(length, kBlockRows), identities,
            [&](Index number) {
              Index begin = number * kBlockRows;
              Stage part = block.slice(
                  first, begin, Emitter::getExtent(length, kBlockRows, begin));
              return accumulateLoops(b, part, point, first, loop, identities,
                                     [&](const Indices &at) {
                                       return evaluate(b, part, at, loop,
                                                       lanes);
                                     });
            });
        if (!isBlocked)
          return accumulators;
        Values stored;
        for (const View &output : stage.outputs)
          stored.push_back(loadVector(b, output.buffer, output.locate(point),
                                      output.strides[loop], lanes));
        return combine(b, stage, stored, accumulators);
      });
    };
    if (!isBlocked)
      return sweepBlock(stage);
    sweep(b.getWidth(), [&](const Lanes &lanes) {
      return getIdentities(b, stage, lanes.width);
    });
    // A long loop takes several blocks in a sweep, so that no accumulator has
    // too many terms.
    Index length = stage.sizes[first];
    b.blocks(length, max(length / (kMaxSweeps * kBlockRows), 1) * kBlockRows,
             [&](Index begin, Index extent) {
               sweepBlock(stage.slice(first, begin, extent));
             });
  });
}

/// Adds the terms from reduction loop `loop` on to the accumulators of adjacent
/// points of the jammed loop.
static Values accumulateJammed(Emitter &b, const Stage &stage,
                               const VectorPlan &plan, unsigned jammed,
                               Indices point, unsigned loop, const Lanes &lanes,
                               ValueRange accumulators) {
  if (loop < stage.sizes.size())
    return b.loop(0, stage.sizes[loop], 1, accumulators,
                  [&](Index index, ValueRange sofar) {
                    point[loop] = index;
                    return accumulateJammed(b, stage, plan, jammed, point,
                                            loop + 1, lanes, sofar);
                  });
  Values updated;
  while (updated.size() < accumulators.size()) {
    updated.append(combine(
        b, stage, accumulators.slice(updated.size(), stage.outputs.size()),
        evaluate(b, stage, point, plan.loop, lanes)));
    point[jammed] = point[jammed] + 1;
  }
  return updated;
}

/// The lanes are outside the jammed loop, so their part of a filter stays in
/// cache.
static void reduceJammed(Emitter &b, const Stage &stage, const VectorPlan &plan,
                         unsigned jammed) {
  Indices outer(stage.getParallelSizes());
  outer[plan.loop] = outer[jammed] = 1;
  Index length = stage.sizes[jammed];
  b.loops(outer, [&](Indices point) {
    point.resize(stage.sizes.size());
    b.vectors(stage.sizes[plan.loop], 2 * b.getWidth(),
              [&](Index start, const Lanes &lanes) {
                point[plan.loop] = start;
                auto emit = [&](Index first, int64_t count) {
                  point[jammed] = first;
                  Values accumulators = accumulateJammed(
                      b, stage, plan, jammed, point, stage.parallelCount, lanes,
                      getIdentities(b, stage, lanes.width, count));
                  for (int64_t position : llvm::seq(count)) {
                    storeResult(b, stage,
                                getResult(stage, accumulators, position), point,
                                plan.loop, lanes);
                    point[jammed] = point[jammed] + 1;
                  }
                };
                Index whole = length / kJammedPoints;
                b.loop(whole, [&](Index number) {
                  emit(number * kJammedPoints, kJammedPoints);
                });
                b.loop(length % kJammedPoints, [&](Index number) {
                  emit(whole * kJammedPoints + number, 1);
                });
              });
  });
}

void emitReduction(Emitter &b, const Stage &stage, const VectorPlan &plan) {
  if (plan.loop >= stage.parallelCount) {
    SmallVector<int64_t> group(stage.parallelCount, 1);
    if (plan.jammed)
      group[*plan.jammed] = kJammedPoints;
    reduceAlongLanes(b, stage, plan.loop, group);
  } else if (plan.jammed) {
    reduceJammed(b, stage, plan, *plan.jammed);
  } else {
    reduceAcrossLanes(b, stage, plan.loop);
  }
}

} // namespace tenon::cpu
