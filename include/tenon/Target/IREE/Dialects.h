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

mlir::Operation *
createForeign(mlir::ImplicitLocOpBuilder &b, llvm::StringRef name,
              mlir::ValueRange operands, mlir::TypeRange results,
              llvm::ArrayRef<mlir::NamedAttribute> attributes = {},
              unsigned regions = 0);
/// A tensor and then its dynamic sizes, as the ops of `flow` take one.
llvm::SmallVector<mlir::Value> withSizes(mlir::ImplicitLocOpBuilder &b,
                                         mlir::Value tensor);

/// `value`, which IREE neither fuses nor folds with what made it.
mlir::Value createBarrier(mlir::ImplicitLocOpBuilder &b, mlir::Value value);

/// Whether `op` is outside all kernels, where IREE's virtual machine runs it.
bool isOnHost(mlir::Operation *op);

/// `#dialect.text : type`
mlir::Attribute getForeignAttr(mlir::Builder &b, llvm::StringRef dialect,
                               const llvm::Twine &text, mlir::Type type = {});

} // namespace tenon::iree

#endif // TENON_TARGET_IREE_DIALECTS_H
