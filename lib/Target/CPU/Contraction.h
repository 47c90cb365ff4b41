#ifndef TENON_LIB_TARGET_CPU_CONTRACTION_H
#define TENON_LIB_TARGET_CPU_CONTRACTION_H

#include "Microkernel.h"

namespace tenon::cpu {

/// The schedule of a matmul or a convolution. The right operand is
/// packed in panels of a few vectors' width, each in the order that the
/// reduction reads it. The left one is read in place where its rows allow.
class Contraction {
public:
  Contraction(const Emitter &b, const Stage &stage);

  unsigned getFirstRowLoop() const { return firstRow; }
  unsigned getColumnLoop() const { return column; }
  int64_t getPanelWidth() const { return panelWidth; }
  int64_t getTileRows() const;
  /// The type in which the microkernel takes the left operand.
  mlir::Type getFactorType() const { return factor; }
  /// That of a right operand that is packed ahead, which stays narrow.
  mlir::Type getPackedType() const { return packed; }
  bool usesMatrixTiles() const { return paddingUnit >= kMatrixBlock; }
  bool copiesLhs() const { return packsLhs; }
  const View &getRhs(const Stage &stage) const { return stage.inputs[rhs]; }

  /// The number of elements in all of the packed operand.
  Index getPackedCount(const Stage &stage) const;
  /// Packs all of the right operand into `buffer`, on all threads.
  void emitPacking(Emitter &b, const Stage &stage, mlir::Value buffer) const;
  /// Makes `stage` read that buffer, where it would pack panels as it goes.
  void usePacked(Stage &stage, mlir::Value buffer);

  void emit(Emitter &b, const Stage &stage) const;

private:
  Index getPackedK(const Stage &stage) const;
  Indices getPackedSizes(const Stage &stage) const;
  View getPackedView(const Stage &stage, mlir::Value buffer) const;
  void packPanel(Emitter &b, const Stage &panel, mlir::Value buffer,
                 Index offset) const;
  void interleaveRows(Emitter &b, mlir::Value buffer, Index offset,
                      Index rows) const;
  View packRows(Emitter &b, const Stage &block) const;
  void callOnPanel(Emitter &b, MicrokernelCall call, Index longest) const;
  void emitBlock(Emitter &b, const Stage &block, Index adds) const;
  void emitPanels(Emitter &b, const Stage &stage) const;
  void emitDotProducts(Emitter &b, const Stage &stage) const;

  unsigned lhs, rhs, firstRow, column;
  mlir::Type factor, packed;
  int64_t panelWidth;
  /// Both operands are padded with zeros so that K is a multiple of this.
  int64_t paddingUnit = 1;
  bool packsLhs, isPacked = false, flipsRhs = false;
};

} // namespace tenon::cpu

#endif // TENON_LIB_TARGET_CPU_CONTRACTION_H
