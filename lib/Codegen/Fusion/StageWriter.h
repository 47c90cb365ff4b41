#ifndef TENON_LIB_CODEGEN_FUSION_STAGEWRITER_H
#define TENON_LIB_CODEGEN_FUSION_STAGEWRITER_H

#include "Expr.h"

#include "../KernelBuilder.h"

namespace tenon::fusion {

/// How a reduction merges its accumulators.
struct Reducer {
  llvm::SmallVector<mlir::TypedAttr, 1> identities;
  /// Builds the merge of two lists of accumulators, one after the other.
  llvm::function_ref<llvm::SmallVector<mlir::Value, 4>(mlir::OpBuilder &,
                                                       mlir::ValueRange)>
      combine;
  bool isSum = false;
};

/// Whether `region` has only elementwise ops on its arguments and on constants.
bool isScalarFormula(mlir::Region &region);
/// Copies such a region to `b`, and returns what it yields for `arguments`.
llvm::SmallVector<mlir::Value, 4> inlineFormula(mlir::OpBuilder &b,
                                                mlir::Region &region,
                                                mlir::ValueRange arguments);

/// Computes the element of `root` at `indices`, with scalar ops and loads.
mlir::Value writeElement(KernelBuilder &b, const Expr *root,
                         llvm::ArrayRef<Index> indices);

/// Stores each of `values` at each point of the first `parallelCount`
/// dimensions, or their reduction over the others.
struct Store {
  Sizes sizes;
  Exprs values;
  unsigned parallelCount = 0;
  /// The dimensions as loops, outermost first.
  llvm::SmallVector<int64_t> order;
  llvm::SmallVector<Access, 1> outputs;
  std::optional<Access> causal;
  const Reducer *reducer = nullptr;
  std::optional<kernel::Contraction> contraction;
  bool isScan = false;
  /// Why the store is needed, should it turn out to be a plain copy.
  llvm::StringRef copyReason;
};

/// Writes a kernel at `host`, whose one stage makes `store`.
void writeStage(mlir::ImplicitLocOpBuilder &host, ExprPool &pool,
                SizeTable &sizes, mlir::StringAttr device, const Store &store);

} // namespace tenon::fusion

#endif // TENON_LIB_CODEGEN_FUSION_STAGEWRITER_H
