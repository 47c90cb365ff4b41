#ifndef TENON_DIALECT_STRUCTURED_OPS_H
#define TENON_DIALECT_STRUCTURED_OPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "tenon/Dialect/Structured/Dialect.h.inc"

#define GET_OP_CLASSES
#include "tenon/Dialect/Structured/Ops.h.inc"

namespace tenon::structured {

/// Clones the region of a scan or a scatter at `b`, and returns what it yields
/// for the two arguments.
mlir::Value applyCombiner(mlir::OpBuilder &b, mlir::Region &combiner,
                          mlir::Value lhs, mlir::Value rhs);

/// The position in `dest` that the scatter updates at `point`.
llvm::SmallVector<mlir::Value> locateUpdate(mlir::ImplicitLocOpBuilder &b,
                                            ScatterOp op,
                                            mlir::ValueRange point);

} // namespace tenon::structured

#endif // TENON_DIALECT_STRUCTURED_OPS_H
