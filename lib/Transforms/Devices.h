// The steps that the placement passes share.

#ifndef TENON_LIB_TRANSFORMS_DEVICES_H
#define TENON_LIB_TRANSFORMS_DEVICES_H

#include "tenon/Analysis/Placement.h"

namespace tenon {

/// Clones functions until each has one instance, and analyses the result.
std::unique_ptr<Placement> specializeFunctions(mlir::ModuleOp module,
                                               bool mendsConflicts = false);
void annotateDevices(const Placement &placement);
/// Moves operands until no conflict is left.
void mendConflicts(mlir::ModuleOp module);
/// Makes `operand` a transfer of itself.
void transfer(mlir::OpOperand &operand, DeviceAttr device);

} // namespace tenon

#endif // TENON_LIB_TRANSFORMS_DEVICES_H
