#ifndef TENON_DIALECT_TENSORBUILDER_H
#define TENON_DIALECT_TENSORBUILDER_H

#include "mlir/IR/PatternMatch.h"
#include "tenon/Dialect/Checks.h"

namespace tenon {

/// Builds Tenon ops with inferred types, for rewrites that read like formulas.
class TensorBuilder : public mlir::ImplicitLocOpBuilder {
public:
  /// Builds the parts of `op` just before it.
  TensorBuilder(mlir::Operation *op,
                mlir::OpBuilder::Listener *listener = nullptr);

  template <typename Op, typename... Values>
  mlir::Value make(Values... operands) {
    return Op::create(*this, mlir::ValueRange{operands...});
  }

  /// A tensor of `dtype`; a number becomes a 0-d one.
  mlir::Value cast(mlir::Value value, mlir::Type dtype);
  /// A number as a 0-d tensor. It raises if `dtype` cannot hold it.
  mlir::Value argument(mlir::Value number, mlir::Type dtype);
  /// `value` in the dtype that it computes in.
  mlir::Value widen(mlir::Value value);
  /// Replaces `op` by `values`, cast to the types that it declares. The new ops
  /// take over its device annotation.
  void replace(mlir::RewriterBase &rewriter, mlir::Operation *op,
               mlir::ValueRange values);

  mlir::Value number(double value);
  mlir::Value integer(int64_t value);
  /// A size as a Python int.
  mlir::Value integer(mlir::OpFoldResult size);

  mlir::OpFoldResult size(mlir::Value tensor, int64_t dim);
  llvm::SmallVector<mlir::OpFoldResult> sizes(mlir::Value tensor);
  void require(mlir::Value condition, const llvm::Twine &cause,
               const CheckDetail &detail = {});
  /// Raises unless two sizes are equal.
  void requireEqual(mlir::OpFoldResult lhs, mlir::OpFoldResult rhs,
                    const llvm::Twine &cause);

  mlir::Value expand(mlir::Value tensor,
                     llvm::ArrayRef<mlir::OpFoldResult> sizes);
  /// `tensor` as an operand that must broadcast to `like`. A 0-d one stays so,
  /// and keeps its freedom to be on the CPU.
  mlir::Value broadcastTo(mlir::Value tensor, mlir::Value like);
  mlir::Value reshape(mlir::Value tensor,
                      llvm::ArrayRef<mlir::OpFoldResult> sizes);
  /// `tensor` on the device of `like`.
  mlir::Value moveTo(mlir::Value tensor, mlir::Value like);
  mlir::Value iota(llvm::ArrayRef<mlir::OpFoldResult> sizes);

private:
  /// What came before the op, and now comes before its parts.
  mlir::Operation *lastOld;
};

/// A location for the parts of `op`, under which their run-time errors still
/// name it: the op's name, around its line and the type of its first result.
mlir::Location getOriginLoc(mlir::Operation *op);
/// `loc`, if `getOriginLoc` made it.
mlir::NameLoc findOrigin(mlir::Location loc);
/// The type that such a location holds, or null.
mlir::Type getOriginType(mlir::NameLoc origin);
/// The origins in a fused location, in order.
llvm::SmallVector<mlir::NameLoc> getOrigins(mlir::Location loc);

/// "model.py:12: ", or nothing where the line is unknown.
std::string formatSourceLine(mlir::Location loc);

} // namespace tenon

#endif // TENON_DIALECT_TENSORBUILDER_H
