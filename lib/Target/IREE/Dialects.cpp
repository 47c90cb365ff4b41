#include "tenon/Target/IREE/Dialects.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"

using namespace mlir;

namespace tenon::iree {

Operation *createForeign(ImplicitLocOpBuilder &b, StringRef name,
                         ValueRange operands, TypeRange results,
                         ArrayRef<NamedAttribute> attributes,
                         unsigned regions) {
  OperationState state(b.getLoc(), name, operands, results, attributes);
  while (regions-- > 0)
    state.addRegion();
  return b.OpBuilder::create(state);
}

SmallVector<Value> withSizes(ImplicitLocOpBuilder &b, Value tensor) {
  SmallVector<Value> operands{tensor};
  operands.append(tensor::createDynamicDimValues(b, b.getLoc(), tensor));
  return operands;
}

Value createBarrier(ImplicitLocOpBuilder &b, Value value) {
  Value hidden =
      createForeign(b, "util.optimization_barrier", value, value.getType())
          ->getResult(0);
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type || type.hasStaticShape())
    return hidden;
  // The barrier hides the sizes too.
  SmallVector<Value> operands = withSizes(b, value);
  operands.front() = hidden;
  return createForeign(b, "flow.tensor.tie_shape", operands, type)
      ->getResult(0);
}

bool isOnHost(Operation *op) {
  return isa<func::FuncOp, RegionBranchOpInterface>(op->getParentOp());
}

Attribute getForeignAttr(Builder &b, StringRef dialect, const Twine &text,
                         Type type) {
  return OpaqueAttr::get(b.getStringAttr(dialect), text.str(),
                         type ? type : b.getNoneType());
}

} // namespace tenon::iree
