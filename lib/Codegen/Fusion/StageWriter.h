#ifndef TENON_LIB_CODEGEN_FUSION_STAGEWRITER_H
#define TENON_LIB_CODEGEN_FUSION_STAGEWRITER_H

#include "Expr.h"

namespace tenon::fusion {

/// A commutative and associative op, and its identity.
struct Reducer {
  mlir::OperationName name;
  mlir::DictionaryAttr attributes;
  mlir::TypedAttr identity;
};

/// Stores `tensor` at each point of its first `parallelCount` dimensions, or
/// its reduction over the others.
struct Store {
  LazyTensor tensor;
  unsigned parallelCount = 0;
  /// The dimensions as loops, outermost first.
  llvm::SmallVector<int64_t> order;
  Access output;
  std::optional<Reducer> reducer;
  std::optional<kernel::Contraction> contraction;
  /// Why the store is needed, should it turn out to be a plain copy.
  llvm::StringRef copyReason;
};

/// Writes a kernel at `host`, whose one stage makes `store`.
void writeStage(mlir::ImplicitLocOpBuilder &host, ExprPool &pool,
                SizeTable &sizes, mlir::StringAttr device, const Store &store);

} // namespace tenon::fusion

#endif // TENON_LIB_CODEGEN_FUSION_STAGEWRITER_H
