#include "tenon/Codegen/SpreadLoops.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tenon {

SpreadLoops findSpreadLoops(ImplicitLocOpBuilder &b, scf::ForOp outermost,
                            ArrayRef<StringRef> marks) {
  SpreadLoops spread;
  for (scf::ForOp loop = outermost; loop;) {
    if (llvm::none_of(marks,
                      [&](StringRef mark) { return loop->hasAttr(mark); }) ||
        loop.getNumResults() > 0 || !isZeroInteger(loop.getLowerBound()) ||
        !isOneInteger(loop.getStep()) ||
        !loop.getInductionVar().getType().isIndex() ||
        !outermost.isDefinedOutsideOfLoop(loop.getUpperBound()))
      break;
    spread.loops.push_back(loop);
    spread.counts.push_back(max(Index(b, Value(loop.getUpperBound())), 0));
    loop = llvm::hasSingleElement(loop.getBody()->without_terminator())
               ? dyn_cast<scf::ForOp>(loop.getBody()->front())
               : nullptr;
  }
  return spread;
}

void inlineIteration(ImplicitLocOpBuilder &b, scf::ForOp outermost,
                     MutableArrayRef<scf::ForOp> loops, ArrayRef<Index> point) {
  if (loops.empty()) {
    b.clone(*outermost);
    return;
  }
  IRMapping values;
  for (auto [loop, index] : llvm::zip_equal(loops, point))
    values.map(loop.getInductionVar(), index.get(b));
  for (Operation &op : loops.back().getBody()->without_terminator())
    b.clone(op, values);
}

} // namespace tenon
