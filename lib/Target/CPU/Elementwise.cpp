#include "Stages.h"
#include "Vectorizer.h"

#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cpu {

static void emitVectors(Emitter &b, const Stage &stage,
                        const VectorPlan &plan) {
  unsigned loop = plan.loop;
  auto emit = [&](ArrayRef<Index> point, Index step, const Lanes &lanes) {
    Value value = evaluate(b, stage, point, loop, lanes).front();
    Index position = stage.getOutput().locate(point);
    storeVector(b, value, stage.getOutput().buffer, position, step, lanes);
    plan.fetchAhead(b, stage.getOutput(), position);
  };
  if (stage.sizes.empty())
    return emit({}, 1, {});
  int64_t width = getUnrolledWidth(b, stage, loop);
  Indices outer = stage.sizes;
  outer[loop] = 1;
  b.loops(outer, [&](Indices point) {
    b.vectors(stage.sizes[loop], width, [&](Index start, const Lanes &lanes) {
      point[loop] = start;
      emit(point, stage.getOutput().strides[loop], lanes);
    });
  });
}

/// All loads come first. Where rows are about 4 KiB apart, a load would
/// otherwise wait for the store of the row before.
static void emitSquare(Emitter &b, const Stage &part, unsigned loop,
                       unsigned across) {
  Lanes lanes = b.getLanes(b.getWidth(), b.getWidth());
  Indices point(part.sizes.size());
  SmallVector<std::pair<Value, Index>> rows;
  for (int64_t row = 0; row < lanes.width; ++row) {
    point[across] = row;
    rows.emplace_back(evaluate(b, part, point, loop, lanes).front(),
                      part.getOutput().locate(point));
  }
  for (auto [row, position] : rows)
    storeVector(b, row, part.getOutput().buffer, position, 1, lanes);
}

void emitElementwise(Emitter &b, const Stage &stage, const VectorPlan &plan) {
  if (!plan.across)
    return emitVectors(b, stage, plan);
  forTransposedParts(b, stage, plan, [&](const Stage &part) {
    if (plan.isSquare && product(part.sizes).is(b.getWidth() * b.getWidth()))
      return emitSquare(b, part, plan.loop, *plan.across);
    emitVectors(b, part, plan);
  });
}

void emitCopy(Emitter &b, const Indices &sizes, View from, View to) {
  Stage stage = Stage::copy(sizes, std::move(from), std::move(to));
  emitElementwise(b, stage, VectorPlan::choose(b, stage));
}

void fillBuffer(Emitter &b, Value buffer, Index count, double value) {
  Type element = getElementTypeOrSelf(buffer);
  b.vectors(count, b.getWidth(), [&](Index start, const Lanes &lanes) {
    storeVector(b,
                makeConstant(b, VectorType::get(lanes.width, element), value),
                buffer, start, 1, lanes);
  });
}

} // namespace tenon::cpu
