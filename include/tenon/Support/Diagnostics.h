// Diagnostics that carry values, so that no caller has to parse their text.

#ifndef TENON_SUPPORT_DIAGNOSTICS_H
#define TENON_SUPPORT_DIAGNOSTICS_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Diagnostics.h"

namespace tenon {

/// A name, and its value.
using Fact = std::pair<llvm::StringRef, llvm::StringRef>;

/// Gives `diagnostic` the fact "kind", and `others`.
void setFacts(mlir::Diagnostic &diagnostic, llvm::StringRef kind,
              llvm::ArrayRef<Fact> others = {});
/// Those facts as string attributes, or null.
mlir::DictionaryAttr getFacts(mlir::Diagnostic &diagnostic);

/// An error of the kind "refusal": the program is valid, but Tenon or the
/// target lacks something that it uses.
mlir::InFlightDiagnostic emitRefusal(mlir::Location loc);

/// The categories of the optimization remarks that Tenon's passes emit.
inline constexpr llvm::StringLiteral kFusionRemark = "fusion",
                                     kCopyRemark = "copy",
                                     kInPlaceRemark = "in-place";
/// Emits a missed-optimization remark, if the context asks for its category.
void remarkMissed(mlir::Location loc, llvm::StringLiteral category,
                  llvm::StringLiteral name, llvm::StringRef reason);
/// From now on each such remark becomes a diagnostic, whose kind is its
/// category and whose fact "reason" is its text.
void forwardRemarks(mlir::MLIRContext *context);

} // namespace tenon

#endif // TENON_SUPPORT_DIAGNOSTICS_H
