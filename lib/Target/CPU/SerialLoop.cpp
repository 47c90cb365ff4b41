// Threads share the independent loops of a scatter. Within those it stays
// scalar and in order, as in eager.

#include "Tiling.h"

#include "tenon/Codegen/SpreadLoops.h"
#include "tenon/Dialect/Dialect.h"

using namespace mlir;

namespace tenon::cpu {

/// What a scalar update costs, in simple operations on the lanes of a vector.
static constexpr int64_t kWorkPerUpdate = 8;

void emitSerialLoop(Emitter &b, kernel::SerialOp op) {
  auto outermost = cast<scf::ForOp>(op.getBody()->front());
  auto [loops, counts] = findSpreadLoops(b, outermost, {kIndependentAttr});
  Index work = kWorkPerUpdate;
  outermost.walk([&](scf::ForOp loop) {
    Value end = loop.getUpperBound();
    if (!llvm::is_contained(loops, loop) && end.getType().isIndex() &&
        (getConstantIntValue(end) || outermost.isDefinedOutsideOfLoop(end)))
      work = work * max(Index(b, end), 1);
  });
  forTiles(b, counts, Indices(counts.size(), 1), work, [&](const Box &box) {
    inlineIteration(b, outermost, loops, box.begin);
  });
}

} // namespace tenon::cpu
