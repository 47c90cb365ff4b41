// The generated part of the ops, and what all of them share.

#include "tenon/Dialect/Ops.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/OpImplementation.h"

using namespace mlir;

#include "tenon/Dialect/Interfaces.cpp.inc"

#define GET_OP_CLASSES
#include "tenon/Dialect/Ops.cpp.inc"

void tenon::TenonDialect::registerOperations() {
  addOperations<
#define GET_OP_LIST
#include "tenon/Dialect/Ops.cpp.inc"
      >();
}

/// Besides the ops that say so, any op can raise on a size that is known only
/// at run time, and some on a number.
Speculation::Speculatability tenon::getSpeculatability(Operation *op) {
  bool safe = !op->hasTrait<MayRaise>() &&
              llvm::all_of(op->getOperandTypes(), [](Type type) {
                auto tensor = dyn_cast<RankedTensorType>(type);
                return tensor && tensor.hasStaticShape();
              });
  return safe ? Speculation::Speculatable : Speculation::NotSpeculatable;
}
