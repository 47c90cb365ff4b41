#include "Triangle.h"

#include "Vectorizer.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tenon/Dialect/Dialect.h"

using namespace mlir;

namespace tenon::cpu {

/// The loop whose index the stage compares with that of `keyLoop`.
static std::optional<unsigned> findQueryLoop(const Stage &stage,
                                             unsigned keyLoop) {
  for (auto compare : stage.body->getOps<arith::CmpIOp>()) {
    std::optional<unsigned> lhs = getLoopOf(compare.getLhs()),
                            rhs = getLoopOf(compare.getRhs());
    if (lhs == keyLoop || rhs == keyLoop)
      return lhs == keyLoop ? rhs : lhs;
  }
  return std::nullopt;
}

std::optional<Triangle> Triangle::find(ArrayRef<PlannedStage> stages,
                                       unsigned sharedCount) {
  const Stage &scores = stages.front().stage;
  if (!scores.isContraction || scores.parallelCount != sharedCount + 1 ||
      !scores.value.getDefiningOp()->hasAttr(kCausalAttr))
    return std::nullopt;
  std::optional<unsigned> queryLoop;
  SmallVector<std::optional<unsigned>> keyLoops{sharedCount};
  // The buffers that have an element for each key.
  SmallVector<Value> wide{scores.output.buffer};
  for (const auto &[stage, plan] : stages.drop_front()) {
    std::optional<unsigned> &keyLoop = keyLoops.emplace_back();
    for (const View &input : stage.inputs)
      for (unsigned loop = sharedCount; loop < stage.sizes.size(); ++loop) {
        if (!llvm::is_contained(wide, input.buffer) ||
            input.strides[loop].is(0))
          continue;
        if (keyLoop.value_or(loop) != loop)
          return std::nullopt;
        keyLoop = loop;
      }
    if (keyLoop && *keyLoop < stage.parallelCount)
      wide.push_back(stage.output.buffer);
    if (keyLoop && !queryLoop)
      queryLoop = findQueryLoop(stage, *keyLoop);
  }
  auto isLocal = [](Value buffer) {
    return bool(buffer.getDefiningOp<memref::AllocOp>());
  };
  if (!queryLoop || *queryLoop >= sharedCount || !llvm::all_of(wide, isLocal))
    return std::nullopt;
  return Triangle{*queryLoop, keyLoops};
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
