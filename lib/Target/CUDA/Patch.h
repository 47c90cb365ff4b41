#ifndef TENON_LIB_TARGET_CUDA_PATCH_H
#define TENON_LIB_TARGET_CUDA_PATCH_H

#include "Emitter.h"

namespace tenon::cuda {

/// Some adjacent iterations of a loop.
struct Side {
  unsigned loop;
  int64_t length;
};
using Sides = llvm::SmallVector<Side, 2>;

/// What earlier stages wrote to a buffer at this thread's points: a value for
/// each lane, or one for all.
using Registers = llvm::DenseMap<mlir::Value, Values>;

/// The length of a side that gives the stages' accesses along `loop` their full
/// width.
int64_t chooseLength(llvm::ArrayRef<Stage> stages, unsigned loop);

/// The points of a stage that one thread handles at once, which are its lanes.
/// Memory is accessed in vectors along a side where the patch is whole and the
/// data aligned. Elsewhere spare lanes repeat the last point.
class Patch {
public:
  /// Along each side, `point` is a multiple of the length.
  Patch(Emitter &b, const Stage &stage, Indices point, Sides sides);

  static int64_t countLanes(llvm::ArrayRef<Side> sides);
  /// Whether the lane is inside the loops, and not a spare one.
  mlir::Value isReal(int64_t lane) const;
  /// What the stage's body yields, for one lane after another.
  Values evaluate(const Registers &registers) const;
  /// Stores a value for each lane in one of the stage's outputs.
  void store(const View &view, mlir::ValueRange values) const;

private:
  /// How a view is accessed: `width` lanes at a time, which lie `step` apart.
  struct Access {
    int64_t width = 1, step = 1;

    bool startsAt(int64_t lane) const { return lane / step % width == 0; }
  };

  Access plan(const View &view, mlir::Value &isFast) const;
  mlir::Value isWhole() const;
  Indices getPoint(int64_t lane, bool clamps) const;
  int64_t getFirstEqual(const View &view, int64_t lane) const;
  Values load(const View &view, Access access, bool isFast) const;
  Values loadInputs(const Registers &registers) const;
  Values compute(int64_t lane, mlir::ValueRange inputs) const;

  Emitter &b;
  const Stage &stage;
  Indices point;
  Sides sides;
  int64_t laneCount;
};

/// Whether an output need not exist in global memory.
bool isLocal(const View &output);

} // namespace tenon::cuda

#endif // TENON_LIB_TARGET_CUDA_PATCH_H
