#ifndef TENON_LIB_TARGET_CUDA_OPERANDTILE_H
#define TENON_LIB_TARGET_CUDA_OPERANDTILE_H

#include "Emitter.h"

namespace tenon::cuda {

/// An operand of a matmul as a matrix, whose lines are the result's rows or
/// its columns. Both the lines and K may stand for several loops, as in a
/// convolution.
struct Matrix {
  View view;
  Indices lineSizes, lineStrides, reductionSizes, reductionStrides;

  /// The loops from `begin` to `end` are its lines.
  Matrix(const Stage &stage, unsigned side, unsigned begin, unsigned end);
  /// The last two strides of `whole` are those of its lines and of K.
  Matrix(const View &whole, Index lines, Index k);

  bool isKMajor() const {
    return reductionStrides.back().is(1) || !lineStrides.back().is(1);
  }
  /// The offset, sizes and strides that must be multiples of a vector's width
  /// for the matrix to be read in vectors. It is empty if no elements are
  /// adjacent.
  Indices getAlignmentTerms() const;
  /// The width of its vectors, if the dynamic terms allow.
  int64_t getVectorWidth() const;
};

/// How a block walks through K.
struct Pipeline {
  int64_t threads;
  /// The length of one step along K, and how many steps' tiles shared memory
  /// holds.
  int64_t stepLength, stages;
};

/// Some lines of a matrix in shared memory, for a few steps along K. They
/// lie as they do in global memory, with padding that spreads them over the
/// banks.
class OperandTile {
public:
  OperandTile(Emitter &b, const Matrix &matrix, llvm::ArrayRef<Index> batch,
              Index firstLine, int64_t lines, Pipeline pipeline);

  /// Starts to copy a step's elements, with zeros past the end of K.
  void fetch(Index step) const;
  Index locate(Index step, Index line, Index k) const;

  const int64_t lines;
  const bool isKMajor;
  Memory shared;

private:
  void fetch(Index step, int64_t width) const;
  void copy(Index target, Index source, int64_t width,
            mlir::Value isInside) const;

  Emitter &b;
  const Matrix &matrix;
  Pipeline pipeline;
  Index start, firstLine;
  int64_t pitch, stageSize;
};

} // namespace tenon::cuda

#endif // TENON_LIB_TARGET_CUDA_OPERANDTILE_H
