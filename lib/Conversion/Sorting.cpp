#include "Lowering.h"

#include "tenon/Dialect/Structured/Ops.h"

using namespace mlir;

namespace tenon {

/// A signed integer that rises with a stored element. The two zeros are equal,
/// and so are all NaNs, which are the greatest.
static Term getKey(Lowering &b, Value stored, Type dtype, IntegerType keyType) {
  Term element(b, fromStorage(b, stored, dtype));
  unsigned width = keyType.getWidth();
  if (!element.isFloat()) {
    if (element.getType() != keyType)
      return isUnsigned(dtype) ? element.convert<arith::ExtUIOp>(keyType)
                               : element.convert<arith::ExtSIOp>(keyType);
    return isUnsigned(dtype) ? element ^ element.likeBits(llvm::minIntN(width))
                             : element;
  }
  Term bits = element.convert<arith::BitcastOp>(keyType);
  Term greatest = bits.likeBits(llvm::maxIntN(width));
  Term magnitude = bits & greatest;
  return element.isNan().choose(greatest,
                                (bits < 0).choose(-magnitude, magnitude));
}

static LogicalResult lowerArgsort(Lowering &b, ArgsortOp op) {
  Planes input = b.get(op.getInput());
  IntegerType keyType =
      b.getIntegerType(std::max(input.dtype.getIntOrFloatBitWidth(), 32U));
  auto toKey = [&](ValueRange stored) -> Parts {
    Term key = getKey(b, stored[0], input.dtype, keyType);
    return {op.getDescending() ? !key : key};
  };
  Value keys =
      b.map(input.sizes, keyType, b.read(input, input.sizes), toKey).parts[0];
  auto [known, dynamic] = decomposeMixedValues(foldAll(b, input.sizes));
  Value order = structured::ArgsortOp::create(
      b, getTensorType(keys).clone(b.getI64Type()), keys, dynamic, known,
      op.getDim());
  return b.replace(Planes{{order}, input.sizes, b.getI64Type()});
}

void addSortingLowerings(LoweringSet &set) { set.add(lowerArgsort); }

} // namespace tenon
