// Builds linalg ops and loops on tensors, from formulas for their elements.

#ifndef TENON_LIB_CONVERSION_LINALGBUILDER_H
#define TENON_LIB_CONVERSION_LINALGBUILDER_H

#include "Scalar.h"

#include "tenon/Support/Index.h"

namespace tenon {

/// A lowered tensor: a tensor of the storage type for each part of its dtype,
/// so that whatever moves reals moves complex numbers too.
struct Planes {
  Parts parts;
  Indices sizes;
  mlir::Type dtype;

  unsigned getRank() const { return sizes.size(); }
  /// The planes that `transform` makes of each part.
  Planes with(Indices newSizes,
              llvm::function_ref<mlir::Value(mlir::Value)> transform) const {
    return {llvm::map_to_vector<2>(parts, transform), std::move(newSizes),
            dtype};
  }
};

/// An operand of a `linalg.generic`, with its index in each dimension.
struct Input {
  mlir::Value tensor;
  llvm::SmallVector<mlir::AffineExpr> indices;
};
using Inputs = llvm::SmallVector<Input, 4>;

/// How a reduction combines elements, in their arithmetic type.
struct Combiner {
  mlir::Value identity;
  llvm::function_ref<mlir::Value(mlir::ValueRange elements,
                                 mlir::Value accumulator)>
      combine;
};

class LinalgBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  llvm::SmallVector<mlir::AffineExpr> getLoops(unsigned begin, unsigned count);

  /// A tensor whose stored parts `body` computes from elements of `inputs`.
  Planes map(llvm::ArrayRef<Index> sizes, mlir::Type dtype,
             llvm::ArrayRef<Input> inputs,
             llvm::function_ref<Parts(mlir::ValueRange)> body);
  /// Reduces the loops that `kept` does not name, of `loopCount` in all.
  mlir::Value reduce(llvm::ArrayRef<Index> sizes,
                     llvm::ArrayRef<mlir::AffineExpr> kept, unsigned loopCount,
                     llvm::ArrayRef<Input> inputs, const Combiner &combiner);
  /// In a body: the index of a loop, and of each of the first `count`.
  Index getLoopIndex(unsigned loop);
  Indices getLoopIndices(unsigned count);
  Parts extract(const Planes &tensor, llvm::ArrayRef<Index> indices);
  /// In a serial loop: `tensor` with two of its elements exchanged.
  mlir::Value swapElements(mlir::Value tensor, llvm::ArrayRef<Index> first,
                           llvm::ArrayRef<Index> second);

  mlir::Value empty(llvm::ArrayRef<Index> sizes, mlir::Type element);
  mlir::Value fill(llvm::ArrayRef<Index> sizes, mlir::Value element);

  /// `accumulator + lhs * rhs` on two stored elements, for a contraction.
  mlir::Value multiplyAdd(mlir::ValueRange elements, mlir::Value accumulator,
                          mlir::Type dtype);

  /// Runs `body` on each index in `sizes`, in row-major order. It takes and
  /// returns the values that the loops carry. The loops get the unit attribute
  /// `mark`, if it names one.
  Parts loops(
      llvm::ArrayRef<Index> sizes, llvm::StringRef mark,
      mlir::ValueRange carried,
      llvm::function_ref<Parts(llvm::ArrayRef<Index>, mlir::ValueRange)> body);

  /// Gives a scan or a scatter its region, on two values of `type`.
  void addCombiner(
      mlir::Region &region, mlir::Type type,
      llvm::function_ref<mlir::Value(mlir::Value, mlir::Value)> combine);

  /// Annotates the tensor ops that were made for `op`, which lie between
  /// `before` and it, with the device of `op`.
  static void inheritDevice(mlir::Operation *op, mlir::Operation *before);

private:
  mlir::ValueRange generic(llvm::ArrayRef<Input> inputs,
                           llvm::ArrayRef<Input> outputs, unsigned loopCount,
                           llvm::function_ref<Parts(mlir::ValueRange)> body);
};

} // namespace tenon

#endif // TENON_LIB_CONVERSION_LINALGBUILDER_H
