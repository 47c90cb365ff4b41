#include "Lowering.h"

#include "tenon/Dialect/Structured/Ops.h"

using namespace mlir;

namespace tenon {

static LogicalResult lowerArgsort(Lowering &b, ArgsortOp op) {
  Planes input = b.get(op.getInput());
  auto [known, dynamic] = decomposeMixedValues(foldAll(b, input.sizes));
  Value elements = input.parts[0];
  Value order = structured::ArgsortOp::create(
      b, getTensorType(elements).clone(b.getI64Type()), elements, dynamic,
      known, op.getDim(), op.getDescending(), isUnsigned(input.dtype));
  return b.replace(Planes{{order}, input.sizes, b.getI64Type()});
}

void addSortingLowerings(LoweringSet &set) { set.add(lowerArgsort); }

} // namespace tenon
