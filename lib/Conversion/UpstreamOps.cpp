// Upstream's elementwise ops on tensors, which a frontend may mix with Tenon's.
// They keep their own meaning: no promotion, and no broadcasting.

#include "Lowering.h"

using namespace mlir;

namespace tenon {

bool isUpstreamElementwise(Operation *op) {
  // This leaves out a select of whole tensors, which is control flow.
  return isa_and_present<arith::ArithDialect, math::MathDialect>(
             op->getDialect()) &&
         op->hasTrait<OpTrait::Elementwise>() && op->getNumResults() == 1 &&
         isTensor(op->getResult(0).getType()) &&
         llvm::all_of(op->getOperandTypes(), isTensor);
}

LogicalResult lowerUpstreamElementwise(Lowering &b, Operation *op) {
  Indices sizes = b.get(op->getOperand(0)).sizes;
  Inputs inputs;
  for (Value operand : op->getOperands()) {
    Planes tensor = b.get(operand);
    for (auto [size, own] : llvm::zip(sizes, tensor.sizes))
      b.requireEqual(size, own, "has operands of different sizes");
    inputs.push_back({tensor.parts[0], b.getLoops(0, sizes.size())});
  }
  Type dtype = getDtype(op->getResult(0));
  return b.replace(b.map(sizes, dtype, inputs, [&](ValueRange stored) -> Parts {
    // Only bool is stored in another type than upstream's ops take.
    SmallVector<Value> operands(stored);
    for (auto [element, tensor] : llvm::zip(operands, op->getOperands()))
      if (getDtype(tensor).isInteger(1))
        element = fromStorage(b, element, getDtype(tensor));
    NamedAttrList attributes(op->getAttrDictionary());
    attributes.erase(kDeviceAttr);
    Value result = b.create(b.getLoc(), op->getName().getIdentifier(), operands,
                            dtype, attributes)
                       ->getResult(0);
    return {toStorage(b, result, dtype)};
  }));
}

} // namespace tenon
