// Run-time checks: building `tenon.check`, and converting it to and from the
// `cf.assert` that other tools understand.

#ifndef TENON_DIALECT_CHECKS_H
#define TENON_DIALECT_CHECKS_H

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "tenon/Dialect/Ops.h"
#include "tenon/Runtime/ErrorCode.h"

namespace tenon {

/// On a `cf.assert`: the `kind` of the `tenon.check` that it was.
inline constexpr llvm::StringLiteral kCheckKindAttr = "check.kind";
/// On a `cf.assert` of an `arith.cmpi eq`: the `tenon.check` that it was
/// `equates` the two operands.
inline constexpr llvm::StringLiteral kCheckEquatesAttr = "check.equates";

/// What an error says besides its cause, as `tenon.check` takes it.
struct CheckDetail {
  TenonErrorCode code = TenonValueError;
  llvm::StringRef format;
  llvm::SmallVector<mlir::Value, 2> values;
  bool equates = false;

  /// For a check that two sizes are equal.
  static CheckDetail ofEqualSizes(mlir::Value lhs, mlir::Value rhs) {
    return {TenonSizeError, "{} and {}", {lhs, rhs}, /*equates=*/true};
  }
};

/// Raises "model.py:12: 'tenon.gather' op <cause>" unless `condition` holds.
/// The line and the op come from the builder's location.
void emitCheck(mlir::ImplicitLocOpBuilder &b, mlir::Value condition,
               const llvm::Twine &cause, const CheckDetail &detail = {});

TenonErrorCode getErrorCode(CheckOp check);
TenonErrorCode getErrorCode(mlir::cf::AssertOp assertion);
/// The check as the runtime reads it.
std::string encodeCheck(CheckOp check);

/// Rewrites each `tenon.check` under `root` as a `cf.assert`, which keeps its
/// kind and the sizes that it equates, and loses its detail.
void convertChecksToAsserts(mlir::Operation *root);
void convertAssertsToChecks(mlir::Operation *root);

} // namespace tenon

#endif // TENON_DIALECT_CHECKS_H
