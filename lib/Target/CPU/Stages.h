// The schedules of single stages.

#ifndef TENON_LIB_TARGET_CPU_STAGES_H
#define TENON_LIB_TARGET_CPU_STAGES_H

#include "Emitter.h"

namespace tenon::cpu {

struct LaunchedKernel;

inline constexpr int64_t kJammedPoints = 4;

/// How the loops of a stage other than a contraction map to vector lanes.
struct VectorPlan {
  /// The loop that runs across lanes, or the loop count if there is none.
  unsigned loop;
  /// A loop along which some inputs are contiguous, where `loop` strides over
  /// them. Those are transposed in registers.
  std::optional<unsigned> across;
  /// One square block at a time is transposed, computed and stored. That pays
  /// for a light body, if a register is as wide as a cache line.
  bool isSquare = false;
  /// For a stage that turns some long planes into interleaved ones, or back, as
  /// around a convolution: the loop over the planes.
  std::optional<unsigned> planes;

  /// For a reduction: a parallel loop along which an input stays put, as a
  /// filter does, or the vector of a GEMV. A few of its
  /// iterations share each load of that input.
  std::optional<unsigned> jammed;

  static VectorPlan choose(const Emitter &b, const Stage &stage);
  bool transposes(const View &input) const;
  /// Prefetches past `position` if `view` is stored in planes. They are more
  /// streams than the hardware prefetcher tracks.
  void fetchAhead(Emitter &b, const View &view, Index position) const;
};

/// The lanes that an iteration of `loop` takes. Several vectors at once hide
/// the latency of a polynomial, or of a reduction's combiner.
int64_t getUnrolledWidth(const Emitter &b, const Stage &stage, unsigned loop);

void emitElementwise(Emitter &b, const Stage &stage, const VectorPlan &plan);
void emitReduction(Emitter &b, const Stage &stage, const VectorPlan &plan);
/// Runs the lanes along the reduction loop `loop`, for `group` results at once
/// along each parallel loop.
void reduceAlongLanes(Emitter &b, const Stage &stage, unsigned loop,
                      llvm::ArrayRef<int64_t> group);
/// Whether a reduction with its lanes along `loop` reads long rows of an
/// argument, one for each iteration of its last parallel loop, as a GEMV does.
bool streamsRows(const Stage &stage, unsigned loop);
void emitScan(Emitter &b, const Stage &stage);
/// How many iterations of its last parallel loop a scan takes at once.
int64_t getScannedRows(const Stage &stage);

void emitSerialLoop(Emitter &b, kernel::SerialOp op);
void emitSort(Emitter &b, kernel::SortOp op);
/// The score of a key that a mask hides.
inline constexpr double kHiddenScore = -std::numeric_limits<double>::infinity();
void emitAttention(Emitter &b, kernel::AttentionOp op);
/// The schedule for fewer queries than fill a vector, as in decoding.
void emitFewQueries(Emitter &b, kernel::AttentionOp op);
/// How many keys the query at `point` may see, by the op's `ends` and `causal`.
Index countVisibleKeys(Emitter &b, kernel::AttentionOp op,
                       llvm::ArrayRef<Index> point);
void emitAttentionGrad(Emitter &b, kernel::AttentionGradOp op);
void emitQuantizedMatmul(Emitter &b, LaunchedKernel &kernel,
                         kernel::QuantizedMatmulOp op);
void emitFft(Emitter &b, LaunchedKernel &kernel, kernel::FftOp op);
void emitMersenneTwister(Emitter &b, kernel::MersenneTwisterOp op);
void emitFactorize(Emitter &b, kernel::FactorizeOp op);
void emitTriangularSolve(Emitter &b, kernel::TriangularSolveOp op);

void emitCopy(Emitter &b, const Indices &sizes, View from, View to);
/// Stores `value` in the first `count` elements of `buffer`.
void fillBuffer(Emitter &b, mlir::Value buffer, Index count, double value);

/// One round of a transposition, which swaps `bit` of the lane with the choice
/// between two vectors.
std::array<mlir::Value, 2> swapLaneBit(Emitter &b, mlir::Value first,
                                       mlir::Value second, int64_t bit);
/// There are as many `rows` as each has lanes.
void transposeSquare(Emitter &b, llvm::MutableArrayRef<mlir::Value> rows);
/// Gives `body` parts of `stage` whose transposed inputs are contiguous copies.
void forTransposedParts(Emitter &b, const Stage &stage, const VectorPlan &plan,
                        llvm::function_ref<void(const Stage &)> body);

} // namespace tenon::cpu

#endif // TENON_LIB_TARGET_CPU_STAGES_H
