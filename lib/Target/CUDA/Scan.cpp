// Scans. A block takes a long row in chunks, of which each thread has a few
// adjacent elements. Columns and short rows get a thread each.

#include "Patch.h"
#include "Schedules.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tenon::cuda {

static constexpr int64_t kMinSharedRow = 64;
static constexpr int64_t kMaxRowThreads = 512;
static constexpr int64_t kColumnThreads = 128;

namespace {
class ScanSchedule {
public:
  ScanSchedule(Emitter &b, const Stage &stage)
      : b(b), stage(stage), loop(stage.parallelCount) {}

  void emitByThreads();
  void emitByBlocks();

private:
  Value getIdentity() {
    return arith::ConstantOp::create(b, stage.identities.front());
  }
  Value combine(Value earlier, Value later) {
    return inlineBlock(b, *stage.combiner, {earlier, later}).front();
  }
  void store(const Patch &patch, Values results);
  /// What the `own` values of the lanes before this one combine to, and what
  /// those of all the warp's do.
  std::pair<Value, Value> scanWarp(Value own);
  /// The same for the block's threads, each time after `carried`.
  std::pair<Value, Value> scanBlock(Value carried, Value own, int64_t threads);

  Emitter &b;
  const Stage &stage;
  unsigned loop;
};
} // namespace

void ScanSchedule::store(const Patch &patch, Values results) {
  Type element = stage.getOutput().getElementType();
  for (Value &result : results)
    if (result.getType() != element)
      result = arith::TruncFOp::create(b, element, result);
  patch.store(stage.getOutput(), results);
}

void ScanSchedule::emitByThreads() {
  Index rows = product(stage.getParallelSizes());
  b.launch(ceilDiv(rows, kColumnThreads), kColumnThreads, isNarrow(stage), [&] {
    Index row = b.getBlock() * kColumnThreads + b.getThread();
    b.branch(b.isLess(row, rows), [&] {
      Indices point = delinearize(row, stage.getParallelSizes());
      point.emplace_back();
      b.loop(0, stage.sizes[loop], 1, getIdentity(),
             [&](Index step, ValueRange sofar) {
               point[loop] = step;
               Patch patch(b, stage, point, {});
               Values next{
                   combine(sofar[0], patch.evaluate(Registers()).front())};
               store(patch, next);
               return next;
             });
    });
  });
}

/// Each round joins two adjacent groups of lanes.
std::pair<Value, Value> ScanSchedule::scanWarp(Value own) {
  Value before = getIdentity(), total = own;
  for (int64_t bit = 1; bit < kWarpSize; bit *= 2) {
    Value other = b.shuffle(total, bit);
    Value isFirst = b.isLess(b.getThread() % (2 * bit), bit);
    auto pick = [&](Value inFirst, Value inSecond) -> Value {
      return arith::SelectOp::create(b, isFirst, inFirst, inSecond);
    };
    before = pick(before, combine(other, before));
    Value earlier = pick(total, other), later = pick(other, total);
    total = combine(earlier, later);
  }
  return {before, total};
}

std::pair<Value, Value> ScanSchedule::scanBlock(Value carried, Value own,
                                                int64_t threads) {
  auto [inWarp, ofWarp] = scanWarp(own);
  int64_t warps = threads / kWarpSize;
  if (warps == 1)
    return {combine(carried, inWarp), combine(carried, ofWarp)};
  Memory totals = b.allocateShared(own.getType(), warps);
  Index warp = b.getThread() / kWarpSize;
  b.branch(b.isMultiple(b.getThread(), kWarpSize),
           [&] { b.store(totals, warp, ofWarp); });
  b.barrier();
  Values sums = b.loop(
      0, warps, 1, {carried, carried}, [&](Index other, ValueRange sofar) {
        Value total = combine(sofar[1], b.load(totals, other).front());
        return Values{
            arith::SelectOp::create(b, b.isLess(other, warp), total, sofar[0]),
            total};
      });
  // The next chunk overwrites the totals.
  b.barrier();
  return {combine(sums[0], inWarp), sums[1]};
}

void ScanSchedule::emitByBlocks() {
  Index size = stage.sizes[loop];
  int64_t length = chooseLength(stage, loop);
  auto threads = std::clamp<int64_t>(
      llvm::PowerOf2Ceil(estimate(size) / length), kWarpSize, kMaxRowThreads);
  b.launch(product(stage.getParallelSizes()), threads, isNarrow(stage), [&] {
    Indices point = delinearize(b.getBlock(), stage.getParallelSizes());
    point.emplace_back();
    auto scanChunk = [&](Index begin, ValueRange carried) -> Values {
      point[loop] = begin + b.getThread() * length;
      Value isInside = b.isLess(point[loop], size);
      Patch patch(b, stage, point, {{loop, length}});
      // What lies past the end of the row reaches no result.
      Values results = b.choose(
          isInside, [&] { return patch.evaluate(Registers()); },
          [&] { return Values(length, getIdentity()); });
      for (int64_t lane = 1; lane < length; ++lane)
        results[lane] = combine(results[lane - 1], results[lane]);
      auto [before, total] = scanBlock(carried[0], results.back(), threads);
      for (Value &result : results)
        result = combine(before, result);
      b.branch(isInside, [&] { store(patch, results); });
      return {total};
    };
    b.loop(0, size, threads * length, getIdentity(), scanChunk);
  });
}

void emitScan(Emitter &b, const Stage &stage) {
  // A product of some later factors may overflow where one from the start is 0.
  bool needsOrder =
      isa_and_present<arith::MulFOp>(kernel::getCombiningOp(*stage.combiner));
  if (!needsOrder && stage.getOutput().strides.back().is(1) &&
      estimate(stage.sizes.back()) >= kMinSharedRow)
    ScanSchedule(b, stage).emitByBlocks();
  else
    ScanSchedule(b, stage).emitByThreads();
}

} // namespace tenon::cuda
