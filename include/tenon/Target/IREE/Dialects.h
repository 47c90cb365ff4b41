// Stand-ins for IREE's dialects. They know no ops, so that Tenon can write them
// in the generic form without linking IREE, which verifies them.

#ifndef TENON_TARGET_IREE_DIALECTS_H
#define TENON_TARGET_IREE_DIALECTS_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/Dialect.h"

namespace tenon::iree {

#define TENON_FOREIGN_DIALECT(Class, name)                                     \
  struct Class : mlir::Dialect {                                               \
    static constexpr llvm::StringLiteral getDialectNamespace() {               \
      return name;                                                             \
    }                                                                          \
    explicit Class(mlir::MLIRContext *context)                                 \
        : Dialect(name, context, mlir::TypeID::get<Class>()) {                 \
      allowUnknownOperations();                                                \
    }                                                                          \
  };
TENON_FOREIGN_DIALECT(FlowDialect, "flow")
TENON_FOREIGN_DIALECT(LinalgExtDialect, "iree_linalg_ext")
TENON_FOREIGN_DIALECT(UtilDialect, "util")
#undef TENON_FOREIGN_DIALECT

inline mlir::Operation *
createForeign(mlir::ImplicitLocOpBuilder &b, llvm::StringRef name,
              mlir::ValueRange operands, mlir::TypeRange results,
              llvm::ArrayRef<mlir::NamedAttribute> attributes = {},
              unsigned regions = 0) {
  mlir::OperationState state(b.getLoc(), name, operands, results, attributes);
  while (regions-- > 0)
    state.addRegion();
  return b.OpBuilder::create(state);
}

inline constexpr llvm::StringLiteral kBarrierName = "util.optimization_barrier";

/// `value`, which IREE neither fuses nor folds with what made it.
inline mlir::Value createBarrier(mlir::ImplicitLocOpBuilder &b,
                                 mlir::Value value) {
  return createForeign(b, kBarrierName, value, value.getType())->getResult(0);
}

/// `#dialect.text : type`
inline mlir::Attribute getForeignAttr(mlir::Builder &b, llvm::StringRef dialect,
                                      const llvm::Twine &text,
                                      mlir::Type type = {}) {
  return mlir::OpaqueAttr::get(b.getStringAttr(dialect), text.str(),
                               type ? type : b.getNoneType());
}

} // namespace tenon::iree

#endif // TENON_TARGET_IREE_DIALECTS_H
