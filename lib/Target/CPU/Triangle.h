#ifndef TENON_LIB_TARGET_CPU_TRIANGLE_H
#define TENON_LIB_TARGET_CPU_TRIANGLE_H

#include "Tiling.h"

namespace tenon::cpu {

/// The loops of a kernel of causal attention, in which a tile of queries need
/// not visit the keys after its last one.
struct Triangle {
  /// The shared loop over queries.
  unsigned queryLoop;
  /// For each stage, its loop over keys if it has one.
  llvm::SmallVector<std::optional<unsigned>> keyLoops;

  /// Reads the stages' `causal` indices. Returns nothing if a skipped score
  /// could be read by a stage that does not skip it, or outside the kernel.
  static std::optional<Triangle> find(llvm::ArrayRef<PlannedStage> stages,
                                      unsigned sharedCount);
  /// `stage` is the part in `box` of the stage at `position`. Keys are kept in
  /// whole blocks.
  Stage trim(const Stage &stage, size_t position, const Box &box,
             int64_t block) const;
};

} // namespace tenon::cpu

#endif // TENON_LIB_TARGET_CPU_TRIANGLE_H
