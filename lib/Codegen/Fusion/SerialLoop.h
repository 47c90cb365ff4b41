// Loops that carry tensors and update single elements, as scans and scatters
// do.

#ifndef TENON_LIB_CODEGEN_FUSION_SERIALLOOP_H
#define TENON_LIB_CODEGEN_FUSION_SERIALLOOP_H

#include "Expr.h"

#include "../KernelBuilder.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tenon::fusion {

/// Whether `op` is a loop that can update the tensors that it carries in place,
/// and does nothing else with tensors but read their elements.
bool isSerialLoop(mlir::Operation *op);

/// Writes such a loop as a `kernel.serial`. `tensors` has a formula for each
/// tensor from outside that it reads, and a view for each among its results.
void writeSerialLoop(KernelBuilder &b, mlir::scf::ForOp loop,
                     llvm::DenseMap<mlir::Value, const Expr *> tensors);

} // namespace tenon::fusion

#endif // TENON_LIB_CODEGEN_FUSION_SERIALLOOP_H
