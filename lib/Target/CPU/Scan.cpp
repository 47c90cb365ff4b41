// A scan combines its terms strictly in order, as eager does, so its lanes are
// different rows.

#include "Stages.h"
#include "Vectorizer.h"

using namespace mlir;

namespace tenon::cpu {

/// Stores the running results at `point`.
static void storeStep(Emitter &b, const Stage &stage, Value accumulators,
                      ArrayRef<Index> point, unsigned loop,
                      const Lanes &lanes) {
  const View &output = stage.getOutput();
  storeVector(b, roundVector(b, accumulators, output.getElementType()),
              output.buffer, output.locate(point), output.strides[loop], lanes);
}

/// Each vector of rows goes from start to end, with its accumulators in a
/// register.
static void scanRows(Emitter &b, const Stage &stage, Indices point,
                     unsigned loop, const Lanes &lanes) {
  b.loop(0, stage.sizes.back(), 1, getIdentities(b, stage, lanes.width),
         [&](Index step, ValueRange sofar) {
           point.back() = step;
           Values next =
               combine(b, stage, sofar, evaluate(b, stage, point, loop, lanes));
           storeStep(b, stage, next.front(), point, loop, lanes);
           return next;
         });
}

/// Each step sweeps all the adjacent columns, so that memory is read in order.
static void scanColumns(Emitter &b, const Stage &stage, Indices point,
                        unsigned loop) {
  Index columns = stage.sizes[loop];
  Value accumulators = b.allocateScratch(
      getRegisterType(stage.identities.front().getType()), columns);
  b.vectors(columns, b.getWidth(), [&](Index start, const Lanes &lanes) {
    storeVector(b, getIdentities(b, stage, lanes.width).front(), accumulators,
                start, 1, lanes);
  });
  b.loop(stage.sizes.back(), [&](Index step) {
    point.back() = step;
    b.vectors(columns, b.getWidth(), [&](Index start, const Lanes &lanes) {
      point[loop] = start;
      Value sofar = loadVector(b, accumulators, start, 1, lanes);
      Value next =
          combine(b, stage, sofar, evaluate(b, stage, point, loop, lanes))
              .front();
      storeVector(b, next, accumulators, start, 1, lanes);
      storeStep(b, stage, next, point, loop, lanes);
    });
  });
}

int64_t getScannedRows(const Stage &stage) {
  // Rows a power of two apart share a set of the L1 cache, which has 8 ways.
  constexpr int64_t stridedRows = 4, adjacentRows = 512;
  unsigned last = stage.parallelCount - 1;
  return stage.getOutput().strides[last].is(1) ? adjacentRows : stridedRows;
}

void emitScan(Emitter &b, const Stage &stage) {
  if (stage.parallelCount == 0)
    return scanRows(b, stage, {0}, 0, {});
  unsigned loop = stage.parallelCount - 1;
  Indices outer = stage.sizes;
  outer[loop] = outer.back() = 1;
  b.loops(outer, [&](Indices point) {
    bool areAdjacent = stage.getOutput().strides[loop].is(1);
    if (areAdjacent && estimate(stage.sizes[loop]) > b.getWidth())
      return scanColumns(b, stage, point, loop);
    b.vectors(stage.sizes[loop],
              areAdjacent ? b.getWidth() : getScannedRows(stage),
              [&](Index start, const Lanes &lanes) {
                point[loop] = start;
                scanRows(b, stage, point, loop, lanes);
              });
  });
}

} // namespace tenon::cpu
