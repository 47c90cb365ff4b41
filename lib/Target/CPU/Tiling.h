// Tiles of a kernel's shared loops, and the tasks that threads run.

#ifndef TENON_LIB_TARGET_CPU_TILING_H
#define TENON_LIB_TARGET_CPU_TILING_H

#include "Contraction.h"
#include "Stages.h"
#include "Winograd.h"

#include <variant>

namespace tenon::cpu {

struct Box {
  Indices begin, extent;

  /// The part of `stage` whose first loops stay in the box.
  Stage cut(Stage stage) const;
};

struct PlannedStage {
  Stage stage;
  std::variant<VectorPlan, Contraction, Winograd> plan;
};

/// The size of the fewest equal blocks of at most about `limit` that cover
/// `size`.
Index getEvenBlock(Index size, Index limit);

/// The tile size of each shared loop: small enough that what one stage writes
/// is still in cache for the next, and large enough for each stage's vectors.
Indices chooseTile(const Emitter &b, llvm::ArrayRef<PlannedStage> stages,
                   unsigned sharedCount);
/// What one point of the shared loops costs, in simple operations on elements.
Index getWork(llvm::ArrayRef<PlannedStage> stages, unsigned sharedCount);

/// Runs `body` on each tile, in parallel if there is enough to do. `work` is
/// that of one tile.
void forTiles(Emitter &b, llvm::ArrayRef<Index> sizes,
              llvm::ArrayRef<Index> tile, Index work,
              llvm::function_ref<void(const Box &)> body);

} // namespace tenon::cpu

#endif // TENON_LIB_TARGET_CPU_TILING_H
