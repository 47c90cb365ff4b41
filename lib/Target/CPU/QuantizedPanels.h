// How a weight that is quantized in groups is packed.
//
// K is cut in chunks, each within one group, and N in panels. The weight is a
// list of panels, and a panel is a list of chunks. A chunk has these rows, each
// with an entry for each column of the panel:
//
//   the scale, an f32
//   for a float input:    the zero point, an f32, if there is one
//   for an integer input: the sum of `weight - zero point`, an i16, and beside
//                         it the zero point, an i16, if there is one. With no
//                         zero point on either side, the row is left out.
//   words of four weights, or of eight nibbles, of which the low ones are the
//   first four
//
// Weights, and zero points of i16, have a bias that makes the weights unsigned.

#ifndef TENON_LIB_TARGET_CPU_QUANTIZEDPANELS_H
#define TENON_LIB_TARGET_CPU_QUANTIZEDPANELS_H

#include "Emitter.h"

#include "tenon/Support/Term.h"

namespace tenon::cpu {

class QuantizedPanels {
public:
  /// The most elements of K whose products with nibbles one `QuadSum` takes. A
  /// longer chunk is a multiple of it.
  static constexpr int64_t kBlockLength = 32;

  QuantizedPanels(const Emitter &b, kernel::QuantizedMatmulOp op);

  int64_t getChunkBytes() const;
  int64_t getPanelBytes() const { return chunks * getChunkBytes(); }
  int64_t getByteCount() const;
  /// `sources` has the weight, its scale and perhaps its zero point.
  void pack(Emitter &b, llvm::ArrayRef<View> sources, mlir::Value buffer) const;

  /// These read one vector of columns of the chunk that starts at `chunk`.
  Term loadScale(Emitter &b, mlir::Value buffer, Index chunk,
                 int64_t vector) const;
  /// The zero point, or for an integer input the pair of the sum and that.
  Term loadZero(Emitter &b, mlir::Value buffer, Index chunk,
                int64_t vector) const;
  /// Where the word with element `k` of a chunk starts.
  Index locateWord(Index chunk, Index k, int64_t vector) const;
  /// The quads of unsigned weights in a word: one, or two of nibbles.
  llvm::SmallVector<Term, 2> loadQuads(Emitter &b, mlir::Value buffer,
                                       Index position) const;

  bool hasIntegerInput, hasNibbles, hasZero, hasInputZero;
  int64_t bias;
  /// The lanes of a vector, and the columns of a panel.
  int64_t lanes, width;
  /// N, and the elements in a group.
  int64_t columns, groupLength;
  int64_t chunkLength, chunksInGroup, chunks;
  /// The elements of K in a word.
  int64_t wordLength;

private:
  int64_t getZeroBytes() const;
  Term loadLanes(Emitter &b, mlir::Value buffer, Index position,
                 mlir::Type element) const;
  mlir::Value transposeChunk(Emitter &b, const View &weights, Index count,
                             Index length) const;
  void packChunk(Emitter &b, llvm::ArrayRef<View> sources, Index first,
                 Index number, mlir::Value buffer, Index chunk) const;
};

} // namespace tenon::cpu

#endif // TENON_LIB_TARGET_CPU_QUANTIZEDPANELS_H
