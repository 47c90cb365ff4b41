#ifndef TENON_SUPPORT_INDEX_H
#define TENON_SUPPORT_INDEX_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"

namespace tenon {

/// An `index` that may be known at compile time. Arithmetic folds where it can,
/// and otherwise emits `arith` ops wherever the value's builder then points, so
/// one formula serves static and dynamic sizes.
class Index {
public:
  Index(int64_t constant = 0) : constant(constant) {}
  Index(mlir::ImplicitLocOpBuilder &builder, mlir::OpFoldResult value);

  std::optional<int64_t> getConstant() const {
    return value ? std::nullopt : std::optional(constant);
  }
  /// Whether the two are certainly equal.
  bool is(Index other) const {
    return value == other.value && (value || constant == other.constant);
  }
  bool isMultipleOf(int64_t factor) const { return constant % factor == 0; }

  mlir::Value get(mlir::ImplicitLocOpBuilder &b) const;
  mlir::OpFoldResult fold(mlir::Builder &b) const;

  friend Index operator+(Index lhs, Index rhs);
  friend Index operator-(Index lhs, Index rhs);
  friend Index operator*(Index lhs, Index rhs);
  /// Division is for a dividend of 0 or more and a positive divisor.
  friend Index operator/(Index lhs, Index rhs);
  friend Index operator%(Index lhs, Index rhs);
  friend Index min(Index lhs, Index rhs);
  friend Index max(Index lhs, Index rhs);

private:
  template <typename Op>
  static Index emit(Index lhs, Index rhs, int64_t factor);

  mlir::ImplicitLocOpBuilder *builder = nullptr;
  mlir::Value value;
  /// Beside a value, a positive number that divides it.
  int64_t constant = 0;
};

using Indices = llvm::SmallVector<Index, 4>;

Index ceilDiv(Index lhs, Index rhs);
Index roundUp(Index value, Index multiple);
Index product(llvm::ArrayRef<Index> factors);

mlir::Value compare(mlir::ImplicitLocOpBuilder &b,
                    mlir::arith::CmpIPredicate predicate, Index lhs, Index rhs);
Index select(mlir::ImplicitLocOpBuilder &b, mlir::Value condition, Index lhs,
             Index rhs);

Indices toIndices(mlir::ImplicitLocOpBuilder &b,
                  llvm::ArrayRef<mlir::OpFoldResult> values);
llvm::SmallVector<mlir::OpFoldResult> foldAll(mlir::Builder &b,
                                              llvm::ArrayRef<Index> indices);
llvm::SmallVector<mlir::Value> getAll(mlir::ImplicitLocOpBuilder &b,
                                      llvm::ArrayRef<Index> indices);

/// The row-major position of `indices` among `sizes`, and back.
Index linearize(llvm::ArrayRef<Index> indices, llvm::ArrayRef<Index> sizes);
Indices delinearize(Index position, llvm::ArrayRef<Index> sizes);

} // namespace tenon

#endif // TENON_SUPPORT_INDEX_H
