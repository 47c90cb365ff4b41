#ifndef TENON_SUPPORT_RECOMPUTE_H
#define TENON_SUPPORT_RECOMPUTE_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"

namespace tenon {

/// Clones what `value` is computed by inside `scope`, down to the values in
/// `mapping`.
inline mlir::Value recompute(mlir::OpBuilder &b, mlir::Value value,
                             mlir::Operation *scope, mlir::IRMapping &mapping) {
  mlir::Operation *op = value.getDefiningOp();
  if (!mapping.contains(value) && op && scope->isProperAncestor(op)) {
    for (mlir::Value operand : op->getOperands())
      recompute(b, operand, scope, mapping);
    b.clone(*op, mapping);
  }
  return mapping.lookupOrDefault(value);
}

} // namespace tenon

#endif // TENON_SUPPORT_RECOMPUTE_H
