// Inputs that a stage walks against their layout go through a small strip of
// scratch memory, in square blocks that are transposed in registers.

#include "Stages.h"
#include "Vectorizer.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tenon::cpu {

/// The most elements of the vector loop in one strip.
static constexpr int64_t kStripLength = 128;
/// The side of a block in a strip. Wider ones need shuffles that cross more
/// lanes.
static constexpr int64_t kMaxSide = 8;

/// How many squares ahead along a row their cache lines are prefetched.
static constexpr int64_t kSquaresAhead = 2;

std::array<Value, 2> swapLaneBit(Emitter &b, Value first, Value second,
                                 int64_t bit) {
  int64_t side = cast<VectorType>(first.getType()).getNumElements();
  SmallVector<int64_t> low, high;
  for (int64_t lane = 0; lane < side; ++lane) {
    low.push_back(lane & bit ? side + lane - bit : lane);
    high.push_back(low.back() + bit);
  }
  return {vector::ShuffleOp::create(b, first, second, low),
          vector::ShuffleOp::create(b, first, second, high)};
}

void transposeSquare(Emitter &b, MutableArrayRef<Value> rows) {
  auto side = int64_t(rows.size());
  for (int64_t bit = 1; bit < side; bit *= 2) {
    for (int64_t row = 0; row < side; ++row) {
      if (row & bit)
        continue;
      auto [low, high] = swapLaneBit(b, rows[row], rows[row + bit], bit);
      rows[row] = low;
      rows[row + bit] = high;
    }
  }
}

/// Fills `strip` with `input`, for a part that is at most `side` across.
static void fillStrip(Emitter &b, const View &input, const View &strip,
                      const Stage &part, const VectorPlan &plan,
                      unsigned across, int64_t side) {
  Lanes lanes = b.getLanes(side, part.sizes[across]);
  b.blocks(part.sizes[plan.loop], side, [&](Index begin, Index extent) {
    Values rows;
    for (int64_t row = 0; row < side; ++row) {
      Index position = input.offset + (begin + min(row, extent - 1)) *
                                          input.strides[plan.loop];
      rows.push_back(loadVector(b, input.buffer, position, 1, lanes));
      plan.fetchAhead(b, input, position);
    }
    transposeSquare(b, rows);
    for (auto [row, vector] : llvm::enumerate(rows))
      storeVector(b, vector, strip.buffer,
                  begin + strip.strides[across] * int64_t(row), 1,
                  {side, side});
  });
}

/// Each row of a square is a stream of its own in each operand, which makes
/// more streams than the hardware prefetcher tracks.
static void prefetchSquare(Emitter &b, const Stage &square, unsigned loop,
                           unsigned across) {
  int64_t side = b.getWidth();
  for (const View &view :
       llvm::concat<const View>(square.inputs, square.outputs)) {
    Index pitch = view.strides[view.strides[loop].is(1) ? across : loop];
    if (!isa<BlockArgument>(view.buffer) || pitch.is(0))
      continue;
    Index corner = view.offset + view.strides[loop] * (kSquaresAhead * side);
    for (int64_t row = 0; row < side; ++row)
      b.prefetch(view.buffer, corner + pitch * row);
  }
}

void forTransposedParts(Emitter &b, const Stage &stage, const VectorPlan &plan,
                        function_ref<void(const Stage &)> body) {
  int64_t side =
      plan.isSquare ? b.getWidth() : std::min(b.getWidth(), kMaxSide);
  int64_t stripLength = plan.isSquare ? side : kStripLength;
  unsigned across = plan.across.value_or(0);
  Indices outer = stage.sizes, strides(stage.sizes.size());
  outer[plan.loop] = outer[across] = 1;
  strides[plan.loop] = 1;
  strides[across] = stripLength;
  SmallVector<std::pair<size_t, View>, 2> strips;
  for (auto [index, input] : llvm::enumerate(stage.inputs))
    if (plan.transposes(input))
      strips.push_back(
          {index,
           {b.allocateScratch(getRegisterType(input.getElementType()),
                              side * stripLength),
            0, strides}});

  // Squares follow the output's rows if those are long, which a packed panel's
  // are not. Planes have a prefetch of their own.
  const View &output = stage.getOutput();
  bool followsRows =
      plan.isSquare && !plan.planes && isa<BlockArgument>(output.buffer) &&
      output.strides[across].getConstant().value_or(INT64_MAX) > kStripLength;
  b.loops(outer, [&](const Indices &point) {
    Stage plane = stage;
    for (auto [loop, index] : llvm::enumerate(point))
      if (loop != plan.loop && loop != across)
        plane = plane.slice(loop, index, 1);
    auto emitBlock = [&](Index begin, Index length, Index first, Index rows) {
      auto emit = [&](Index width, Index height) {
        Stage part =
            plane.slice(plan.loop, begin, width).slice(across, first, height);
        if (followsRows && width.is(side) && height.is(side))
          prefetchSquare(b, part, plan.loop, across);
        for (const auto &[index, strip] : strips) {
          fillStrip(b, part.inputs[index], strip, part, plan, across, side);
          part.inputs[index] = strip;
        }
        body(part);
      };
      if (!plan.isSquare)
        return emit(length, rows);
      b.branch(
          compare(b, arith::CmpIPredicate::eq, min(length, rows), side),
          [&] { emit(side, side); }, [&] { emit(length, rows); });
    };
    if (followsRows)
      return b.blocks(stage.sizes[across], side, [&](Index first, Index rows) {
        b.blocks(stage.sizes[plan.loop], stripLength,
                 [&](Index begin, Index length) {
                   emitBlock(begin, length, first, rows);
                 });
      });
    b.blocks(
        stage.sizes[plan.loop], stripLength, [&](Index begin, Index length) {
          b.blocks(stage.sizes[across], side, [&](Index first, Index rows) {
            emitBlock(begin, length, first, rows);
          });
        });
  });
}

} // namespace tenon::cpu
