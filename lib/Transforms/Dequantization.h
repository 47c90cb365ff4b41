// Finds the integers and the parameters that a float tensor is computed from.

#ifndef TENON_LIB_TRANSFORMS_DEQUANTIZATION_H
#define TENON_LIB_TRANSFORMS_DEQUANTIZATION_H

#include "tenon/Dialect/TensorBuilder.h"

namespace tenon {

mlir::OpFoldResult multiplySizes(TensorBuilder &b,
                                 llvm::ArrayRef<mlir::OpFoldResult> sizes);

/// `(levels - zero) * scale`, computed in f32 or a 16-bit float.
struct Dequantization {
  /// Of i8 or ui8, with the shape of the result.
  mlir::Value levels;
  /// Each is null, a number, or a tensor that broadcasts to `levels`.
  mlir::Value zero, scale;

  static std::optional<Dequantization> match(mlir::Value value);

  /// Whether neither parameter changes along a dimension of `levels`.
  bool isUniformAlong(unsigned dim) const;
  /// Whether `zero` is null, or its values are ones that `levels` can hold.
  bool hasNarrowZero() const;
  /// Whether `levels` are known to fit in four bits.
  bool hasNibbles() const;
};

/// An operand of a matmul that is a dequantization, perhaps reshaped and then
/// transposed. Its rows are what K runs along, whichever way it lies.
class QuantizedMatrix : public Dequantization {
public:
  static std::optional<QuantizedMatrix> match(mlir::Value operand,
                                              bool isKLast);

  /// A row has `groups` groups of `length` elements that share their
  /// parameters.
  int64_t groups = 1, length = 1;

  /// `[rows, groups, length]`.
  mlir::Value getLevels(TensorBuilder &b) const;
  /// A parameter as `[rows, groups]` of `dtype`.
  mlir::Value getByGroup(TensorBuilder &b, mlir::Value parameter,
                         mlir::Type dtype) const;

private:
  mlir::Value arrange(TensorBuilder &b, mlir::Value tensor,
                      llvm::ArrayRef<int64_t> sizesOfK) const;

  /// The dimensions of `levels` that make K, which start or end them, and the
  /// first of those that make a group.
  unsigned beginK = 0, endK = 0, beginGroup = 0;
  bool isKLast = true;
};

} // namespace tenon

#endif // TENON_LIB_TRANSFORMS_DEQUANTIZATION_H
