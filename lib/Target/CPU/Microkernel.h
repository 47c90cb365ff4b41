#ifndef TENON_LIB_TARGET_CPU_MICROKERNEL_H
#define TENON_LIB_TARGET_CPU_MICROKERNEL_H

#include "Emitter.h"

namespace tenon::cpu {

/// The rows of a register tile. With two vectors in each, 12 accumulators, two
/// vectors of the panel and a broadcast fit in 16 registers; with four, in 32.
/// NEON keeps a vector of each row of A instead, and one or two of the panel.
inline constexpr int64_t kTileRows = 6;

/// A long K of f32 is summed in slices of about this length, each from zero.
/// That keeps the rounding error low, and the slice of the panel in the L1
/// cache.
inline constexpr int64_t kSliceLength = 256;
/// The M and N that AMX's microkernel takes at a time. Along K it takes a cache
/// line.
inline constexpr int64_t kMatrixBlock = 32;

/// The columns of a register tile, for a result that has `columns` in all.
int64_t choosePanelWidth(const Emitter &b, mlir::Type element, Index columns);

/// A `rowStarts` for the points of some loops, in row-major order.
mlir::Value listRowStarts(Emitter &b, llvm::ArrayRef<Index> sizes,
                          llvm::ArrayRef<Index> strides);

/// Whether the microkernel for A of this type is AMX's.
bool multipliesInTiles(const Machine &machine, mlir::Type lhsElement);
/// Whether it is I8MM's, which takes a multiple of `kBlockStep` along K. The
/// rows of each tile of A are then interleaved, `kBlockDepth` elements at a
/// time, and so many rows of the panel are interleaved.
bool multipliesInBlocks(const Machine &machine, mlir::Type lhsElement);
inline constexpr int64_t kBlockDepth = 8, kBlockStep = 16;
/// Whether it needs a panel of bytes with their top bits flipped, which gives
/// them A's signedness.
bool flipsPanel(const Machine &machine, bool isLhsUnsigned,
                bool isPanelUnsigned);
/// How many elements of A one lane multiplies at a time.
int64_t getLaneGroup(mlir::Type lhsElement);

/// Multiplies some rows of A by one packed panel of B, whose rows are
/// interleaved in lane groups.
///
///   A          B                      result
///   f32, f64   that, or a narrower    that
///   bf16       bf16                   f32
///   i16        i8                     i32
///   i8         i8                     i32; VNNI takes only an unsigned A
///                                     and a signed B
struct MicrokernelCall {
  /// A row starts at `lhsOffset + rowStarts[row]`. It is `runs` runs of
  /// `runLength` elements that are `step` apart. Runs start `runStride` apart.
  mlir::Value lhs, rowStarts;
  Index lhsOffset, rows, runs, runStride, runLength, step = 1;
  /// The panel has `panelWidth` elements for each element of a row of A.
  mlir::Value panel;
  Index panelOffset;
  int64_t panelWidth;
  /// Where the panel after this one starts, to be fetched meanwhile.
  Index nextPanelOffset;
  /// The first `columns` of each row are stored, or added if `adds` is not 0.
  mlir::Value result;
  Index resultOffset, resultStride, columns, adds;
  bool isLhsUnsigned = false, isPanelUnsigned = false;
  /// The buffer that `nextPanelOffset` is in, if `panel` is a widened copy.
  mlir::Value source;

  /// Calls a function that all matmuls of this kind in the module share.
  void emit(Emitter &b) const;
};

/// A part of that function's body: `rows` rows from `firstRow` on. It
/// prefetches from `ahead` on, `pace` elements further at each step of K.
void emitRegisterTile(Emitter &b, const MicrokernelCall &call, Index firstRow,
                      int64_t rows, Index ahead, Index pace);

/// The body of that function for AMX. A's rows are one run each, `runStride`
/// apart, and there is memory for whole blocks of them. It never adds.
/// `columns` may span several adjacent panels. Tiles are stored whole, so at
/// the edges they reach the result through the block `spill`.
void emitMatrixKernel(Emitter &b, const MicrokernelCall &call,
                      mlir::Value spill);

} // namespace tenon::cpu

#endif // TENON_LIB_TARGET_CPU_MICROKERNEL_H
