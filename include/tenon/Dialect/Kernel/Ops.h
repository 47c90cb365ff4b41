#ifndef TENON_DIALECT_KERNEL_OPS_H
#define TENON_DIALECT_KERNEL_OPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "llvm/ADT/SetVector.h"

#include "tenon/Dialect/Kernel/Dialect.h.inc"
#include "tenon/Dialect/Kernel/Enums.h.inc"

#define GET_TYPEDEF_CLASSES
#include "tenon/Dialect/Kernel/Types.h.inc"

#define GET_OP_CLASSES
#include "tenon/Dialect/Kernel/Ops.h.inc"

namespace tenon::kernel {

/// `memref<?xT>`.
mlir::MemRefType getBufferType(mlir::Type element);
bool isBuffer(mlir::Type type);

/// The one op of a combiner that only applies it to its two arguments, as that
/// of a sum does. Null for any other combiner.
mlir::Operation *getCombiningOp(mlir::Block &combiner);

/// Whether an op of this name converts an integer to a wider one or to a float.
bool widensInteger(mlir::OperationName name);

/// The memref that `buffer` is a cast or a device's copy of, or `buffer`.
mlir::Value getRootBuffer(mlir::Value buffer);

/// Whether two views have the same offset, and the same strides along their
/// first `count` loops.
bool stepTogether(ViewOp lhs, ViewOp rhs, size_t count = SIZE_MAX);

struct BufferUses {
  llvm::SetVector<mlir::Value> reads, writes;
};
/// The root buffers that a kernel, or one op in it, reads and writes.
BufferUses getBufferUses(mlir::Operation *root);

/// Whether `op` is work that a schedule replaces: a stage, or one of the ops
/// that take the place of a kernel's stages.
bool isWork(mlir::Operation &op);

} // namespace tenon::kernel

#endif // TENON_DIALECT_KERNEL_OPS_H
