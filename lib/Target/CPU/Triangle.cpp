#include "Triangle.h"

using namespace mlir;

namespace tenon::cpu {

/// The loops over the queries and over the keys, if a stage's causal index is
/// the difference of two loops.
static std::optional<std::pair<unsigned, unsigned>>
getQueryAndKeyLoops(const View &causal) {
  auto findLoop = [&](int64_t stride) -> unsigned {
    return llvm::find_if(causal.strides,
                         [&](Index each) { return each.is(stride); }) -
           causal.strides.begin();
  };
  unsigned query = findLoop(-1), key = findLoop(1);
  if (!causal.offset.is(0) || std::max(query, key) == causal.strides.size() ||
      llvm::count_if(causal.strides, [](Index each) { return !each.is(0); }) !=
          2)
    return std::nullopt;
  return std::pair(query, key);
}

std::optional<Triangle> Triangle::find(ArrayRef<PlannedStage> stages,
                                       unsigned sharedCount) {
  if (!stages.front().stage.contraction || !stages.front().stage.causal)
    return std::nullopt;
  Triangle triangle;
  // The buffers in which the skipped keys are never written.
  SmallVector<Value> trimmed;
  for (const auto &[stage, plan] : stages) {
    if (!stage.causal) {
      if (llvm::any_of(stage.inputs, [&](const View &input) {
            return llvm::is_contained(trimmed, input.buffer);
          }))
        return std::nullopt;
      triangle.keyLoops.emplace_back();
      continue;
    }
    auto loops = getQueryAndKeyLoops(*stage.causal);
    if (!loops || loops->first >= sharedCount || loops->second < sharedCount ||
        (!triangle.keyLoops.empty() && loops->first != triangle.queryLoop))
      return std::nullopt;
    triangle.queryLoop = loops->first;
    triangle.keyLoops.push_back(loops->second);
    if (loops->second >= stage.parallelCount)
      continue;
    for (const View &output : stage.outputs) {
      if (!output.buffer.getDefiningOp<kernel::BufferOp>())
        return std::nullopt;
      trimmed.push_back(output.buffer);
    }
  }
  return triangle;
}

Stage Triangle::trim(const Stage &stage, size_t position, const Box &box,
                     int64_t block) const {
  std::optional<unsigned> loop = keyLoops[position];
  if (!loop)
    return stage;
  Index seen = roundUp(box.begin[queryLoop] + box.extent[queryLoop], block);
  return stage.slice(*loop, 0, min(stage.sizes[*loop], seen));
}

} // namespace tenon::cpu
