#include "tenon/Codegen/LoopBuilder.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tenon/Codegen/Stage.h"

using namespace mlir;

namespace tenon {

int64_t estimate(Index size) {
  return size.getConstant().value_or(kTypicalSize);
}

int64_t estimate(ArrayRef<Index> sizes) {
  uint64_t total = 1;
  for (Index size : sizes)
    total = llvm::SaturatingMultiply<uint64_t>(total, estimate(size));
  return int64_t(std::min(total, uint64_t(1) << 48));
}

Values LoopBuilder::loop(Index begin, Index end, Index step, ValueRange carried,
                         function_ref<Values(Index, ValueRange)> body) {
  if (begin.is(end))
    return Values(carried);
  if (begin.getConstant() && end.getConstant() && step.getConstant() &&
      estimate(end - begin) <= estimate(step))
    return body(begin, carried);
  Values bounds = getAll(*this, {begin, end, step});
  auto op = scf::ForOp::create(*this, bounds[0], bounds[1], bounds[2], carried,
                               [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.getBody());
  scf::YieldOp::create(
      *this, body({*this, op.getInductionVar()}, op.getRegionIterArgs()));
  return Values(op.getResults());
}

void LoopBuilder::loop(Index end, function_ref<void(Index)> body) {
  loop(0, end, 1, {}, [&](Index index, ValueRange) {
    body(index);
    return Values();
  });
}

void LoopBuilder::loops(ArrayRef<Index> sizes,
                        function_ref<void(Indices)> body) {
  if (sizes.empty())
    return body({});
  loops(sizes.drop_back(), [&](Indices point) {
    loop(sizes.back(), [&](Index index) {
      point.push_back(index);
      body(point);
    });
  });
}

Index LoopBuilder::getExtent(Index size, Index block, Index begin) {
  std::optional<int64_t> known = block.getConstant();
  if (size.is(block) || (known && size.isMultipleOf(*known)))
    return block;
  return min(block, size - begin);
}

void LoopBuilder::blocks(Index size, Index block,
                         function_ref<void(Index, Index)> body) {
  loop(ceilDiv(size, block), [&](Index number) {
    Index begin = number * block;
    body(begin, getExtent(size, block, begin));
  });
}

void LoopBuilder::branch(Value condition, function_ref<void()> thenBody,
                         function_ref<void()> elseBody) {
  if (std::optional<int64_t> known = getConstantIntValue(condition)) {
    if (function_ref<void()> taken = *known ? thenBody : elseBody)
      taken();
    return;
  }
  auto op = scf::IfOp::create(*this, condition, bool(elseBody));
  InsertionGuard guard(*this);
  setInsertionPoint(op.thenYield());
  thenBody();
  if (!elseBody)
    return;
  setInsertionPoint(op.elseYield());
  elseBody();
}

Values LoopBuilder::choose(Value condition, function_ref<Values()> thenBody,
                           function_ref<Values()> elseBody) {
  if (std::optional<int64_t> known = getConstantIntValue(condition))
    return *known ? thenBody() : elseBody();
  auto yield = [&](function_ref<Values()> body) {
    return [this, body](OpBuilder &inner, Location) {
      restoreInsertionPoint(inner.saveInsertionPoint());
      scf::YieldOp::create(*this, body());
    };
  };
  // Building the two branches moves this builder, so another builder places the
  // op.
  InsertionGuard guard(*this);
  OpBuilder outer = *this;
  return Values(scf::IfOp::create(outer, getLoc(), condition, yield(thenBody),
                                  yield(elseBody))
                    .getResults());
}

} // namespace tenon
