// What the schedules of attention and of its gradients share. A block keeps 64
// rows of some operands, and streams the rows of the others through shared
// memory. Each warp has 16 of the kept rows, whose scores and results are
// accumulators in its registers.
//
// A lane has two of those rows, 8 apart, and shares each with three neighbours.

#ifndef TENON_LIB_TARGET_CUDA_ATTENTIONTILES_H
#define TENON_LIB_TARGET_CUDA_ATTENTIONTILES_H

#include "Fragments.h"

#include "tenon/Support/Term.h"

namespace tenon::cuda {

inline constexpr int64_t kAttentionThreads = 4 * kWarpSize;
inline constexpr int64_t kKeptRows = 4 * kFragmentRows;

/// `count` rows of a static number of `columns`, in the last two dimensions of
/// a view.
struct Rows {
  View view;
  Index count;
  int64_t columns;
};

/// Accumulators for a warp's rows, all of them 0.
Values getZeroAccumulators(Emitter &b, int64_t columns);
/// Which of the lane's two rows the accumulator at `index` is in.
inline int64_t getRowOf(size_t index) { return int64_t(index) / 2 % 2; }
/// The row in the block, and the column, of the accumulator at `index`.
std::pair<Index, Index> locateAccumulator(Emitter &b, size_t index);
/// Stores the block's rows, from `first` on, as the view's element type.
void storeAccumulators(Emitter &b, const Rows &target,
                       llvm::ArrayRef<Index> batch, Index first,
                       mlir::ValueRange accumulators);

/// The block's own rows of an operand, which start to arrive in shared memory.
class KeptTile {
public:
  KeptTile(Emitter &b, const Rows &rows, llvm::ArrayRef<Index> batch,
           Index first);
  /// This warp's fragment, from `column` on.
  Values load(int64_t column) const;

private:
  Emitter &b;
  Matrix matrix;
  OperandTile tile;
};

/// All rows of an operand, `stepLength` at a time.
class StreamedTile {
public:
  StreamedTile(Emitter &b, const Rows &rows, llvm::ArrayRef<Index> batch,
               int64_t stepLength);
  void fetch(Index step) const { tile.fetch(step); }
  /// `kept @ transpose(rows)`, where `loadKept` is as `KeptTile::load`.
  Values multiplyTransposed(Index step,
                            llvm::function_ref<Values(int64_t)> loadKept) const;
  /// `accumulators += weights @ rows`, with the weights rounded to 16 bits.
  void accumulate(Index step, llvm::ArrayRef<mlir::Value> weights,
                  llvm::MutableArrayRef<mlir::Value> accumulators) const;

private:
  Emitter &b;
  int64_t columns, stepLength;
  Matrix matrix;
  OperandTile tile;
};

/// A pass over the steps from `begin` to `end` of two tiles, which copies one
/// step ahead. No thread may still read those tiles when it is made.
class Stream {
public:
  /// Starts the first step's copies.
  Stream(Emitter &b, const StreamedTile &first, const StreamedTile &second,
         Index begin, Index end);
  /// Waits for the kept tiles alone. `run` waits for them too.
  void awaitKeptTiles();
  Values run(mlir::ValueRange carried,
             llvm::function_ref<Values(Index, mlir::ValueRange)> body);

private:
  void fetch(Index step);

  Emitter &b;
  const StreamedTile &first, &second;
  Index begin, end;
};

/// What makes scores of the dot products of queries and keys.
struct ScoreRule {
  Index queries, keys;
  mlir::Value scale;
  /// It has no buffer if there is no mask.
  View mask;
  bool isCausal;

  /// How many keys the queries before `end` can see.
  Index countKeys(Index end) const { return isCausal ? min(keys, end) : keys; }
  /// Scales `products`, and applies both masks. Their rows are queries, or keys
  /// if `isTransposed`. Columns past the end are hidden too.
  Values apply(Emitter &b, Values products, llvm::ArrayRef<Index> batch,
               Index firstQuery, Index firstKey,
               bool isTransposed = false) const;
};

Term exponentiate(Term x);

/// The softmax of a lane's two rows over the keys so far, with accumulators
/// that are sums of its weights times something. Its sums have only the lane's
/// own share of the keys.
class RunningSoftmax {
public:
  /// Before the first key.
  static Values start(Emitter &b, int64_t columns);
  /// Takes what `start` or `pack` gave.
  RunningSoftmax(Emitter &b, mlir::ValueRange packed);
  Values pack() const;

  /// Turns `scores` into weights, and scales what came before to match.
  void update(Values &scores);
  /// The softmax of a score is `exp(score - getShift(row)) * getInverse(row)`.
  Term getShift(int64_t row) const;
  Term getInverse(int64_t row) const;
  /// Adds up the values of the four lanes that share a row.
  Term sumLanes(Term own) const;

  Values accumulators;

private:
  Emitter &b;
  Values peaks, sums;
};

} // namespace tenon::cuda

#endif // TENON_LIB_TARGET_CUDA_ATTENTIONTILES_H
