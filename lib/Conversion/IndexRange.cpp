#include "IndexRange.h"

#include "tenon/Dialect/Constants.h"
#include "tenon/Dialect/Ops.h"

using namespace mlir;

namespace tenon {

/// How many ops are followed back from an index.
static constexpr int kMaxSteps = 16;

static std::optional<int64_t> getKnownInteger(Value value) {
  auto known =
      value ? dyn_cast_if_present<IntegerAttr>(getSplatValue(value)) : nullptr;
  if (!known || !known.getType().isSignlessInteger(64))
    return std::nullopt;
  return known.getInt();
}

bool isAlwaysBelow(Value index, int64_t size) {
  auto fits = [&](int64_t count) {
    return ShapedType::isStatic(count) && count <= size;
  };
  for (int step = 0; step < kMaxSteps; ++step) {
    Operation *op = index.getDefiningOp();
    if (!op || !getDtype(index).isSignlessInteger(64))
      return false;
    if (auto sort = dyn_cast<ArgsortOp>(op))
      return fits(sort.getType().getDimSize(sort.getDim()));
    if (auto iota = dyn_cast<IotaOp>(op))
      return iota.getType().hasStaticShape() &&
             fits(iota.getType().getNumElements());
    if (auto clamp = dyn_cast<ClampOp>(op)) {
      int64_t greatest = getKnownInteger(clamp.getMax()).value_or(-1);
      return getKnownInteger(clamp.getMin()).value_or(-1) >= 0 &&
             greatest >= 0 && greatest < size;
    }
    if (auto division = dyn_cast<FloorDivOp>(op)) {
      int64_t divisor = getKnownInteger(division.getRhs()).value_or(0);
      if (divisor <= 0 || llvm::MulOverflow(size, divisor, size))
        return false;
    } else if (!isa<CastOp, ExpandOp, GatherOp, IndexOp, IndexSelectOp,
                    PermuteOp, ReshapeOp, SliceOp>(op)) {
      return false;
    }
    index = op->getOperand(0);
  }
  return false;
}

} // namespace tenon
