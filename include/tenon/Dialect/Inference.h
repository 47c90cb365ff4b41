// Result inference, which is also verification.

#ifndef TENON_DIALECT_INFERENCE_H
#define TENON_DIALECT_INFERENCE_H

#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Operation.h"
#include "tenon/Dialect/Promotion.h"

namespace tenon {

using Shape = llvm::SmallVector<int64_t>;

inline mlir::RankedTensorType getTensorType(mlir::Value tensor) {
  return mlir::cast<mlir::RankedTensorType>(tensor.getType());
}
mlir::Type getDtype(mlir::Value tensorOrNumber);

/// "[2, ?]"
std::string formatShape(llvm::ArrayRef<int64_t> shape);
/// "f16", with no quotes.
std::string formatType(mlir::Type type);

/// Whether two sizes may be equal at run time.
bool mayEqual(int64_t lhs, int64_t rhs);
/// Whether the dtypes are equal and the shapes may be.
bool areCompatible(mlir::TypeRange lhs, mlir::TypeRange rhs);

/// What an op's `infer` function writes its result types and complaints to,
/// with the checks that several ops share.
class Inference {
public:
  Inference(llvm::StringRef opName, std::optional<mlir::Location> loc,
            llvm::SmallVectorImpl<mlir::Type> &results)
      : opName(opName), loc(loc), results(results) {}

  /// Reports nothing where there is no location.
  mlir::InFlightDiagnostic error() const;
  llvm::LogicalResult require(bool condition, const llvm::Twine &message) const;

  llvm::LogicalResult yield(mlir::Type type);
  llvm::LogicalResult yield(llvm::ArrayRef<int64_t> shape, mlir::Type dtype);

  /// Broadcasts `shape` with `other`, in place.
  llvm::LogicalResult broadcast(Shape &shape,
                                llvm::ArrayRef<int64_t> other) const;
  llvm::LogicalResult checkBroadcastsTo(llvm::StringRef what,
                                        llvm::ArrayRef<int64_t> from,
                                        llvm::ArrayRef<int64_t> to) const;
  llvm::LogicalResult checkShape(llvm::StringRef what, mlir::Value value,
                                 llvm::ArrayRef<int64_t> shape) const;
  llvm::LogicalResult checkDomain(llvm::StringRef what, mlir::Value value,
                                  Domain domain) const;
  /// Skips the values that are null.
  llvm::LogicalResult checkSameDtype(llvm::ArrayRef<mlir::Value> values) const;
  /// `dims` are distinct dimensions of `tensor`.
  llvm::LogicalResult checkDims(llvm::ArrayRef<int64_t> dims,
                                mlir::Value tensor) const;
  /// A list of sizes has an operand for each dynamic entry, and none negative.
  llvm::LogicalResult checkSizes(llvm::StringRef what,
                                 llvm::ArrayRef<int64_t> list,
                                 mlir::ValueRange operands,
                                 bool allowNegative = false) const;
  /// An optional factor fits the result, which is inferred already.
  llvm::LogicalResult checkScale(llvm::StringRef name, mlir::Value scale) const;
  llvm::LogicalResult checkAlpha(mlir::Value alpha) const;

  llvm::LogicalResult elementwise(ElementwiseRule rule,
                                  mlir::ValueRange operands,
                                  mlir::TypeAttr defaultDtype);
  llvm::LogicalResult reduction(PromotionKind kind, Domain domain,
                                mlir::Value input, llvm::ArrayRef<int64_t> dims,
                                bool keepdim, bool hasIdentity);
  llvm::LogicalResult reshape(mlir::Value input, llvm::ArrayRef<int64_t> shape);
  llvm::LogicalResult expand(mlir::Value input, llvm::ArrayRef<int64_t> shape);
  llvm::LogicalResult along(PromotionKind kind, Domain domain,
                            mlir::Value input, int64_t dim);

private:
  llvm::StringRef opName;
  std::optional<mlir::Location> loc;
  llvm::SmallVectorImpl<mlir::Type> &results;
};

/// Says how the types that `op` declares differ from `inferred`, if they do.
llvm::LogicalResult compareResultTypes(mlir::Operation *op,
                                       mlir::TypeRange inferred);

template <typename Op>
llvm::LogicalResult verifyResultTypes(Op op) {
  llvm::SmallVector<mlir::Type, 2> inferred;
  Inference inference(Op::getOperationName(), op.getLoc(), inferred);
  if (failed(Op::infer(typename Op::Adaptor(op), inference)))
    return llvm::failure();
  return compareResultTypes(op, inferred);
}

} // namespace tenon

#endif // TENON_DIALECT_INFERENCE_H
