#include "Emitter.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cpu {

int64_t estimate(Index size) {
  return size.getConstant().value_or(kTypicalSize);
}

int64_t estimate(ArrayRef<Index> sizes) {
  uint64_t total = 1;
  for (Index size : sizes)
    total = llvm::SaturatingMultiply<uint64_t>(total, estimate(size));
  return int64_t(std::min(total, uint64_t(1) << 48));
}

Values Emitter::loop(Index begin, Index end, Index step, ValueRange carried,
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

void Emitter::loop(Index end, function_ref<void(Index)> body) {
  loop(0, end, 1, {}, [&](Index index, ValueRange) {
    body(index);
    return Values();
  });
}

void Emitter::loops(ArrayRef<Index> sizes, function_ref<void(Indices)> body) {
  if (sizes.empty())
    return body({});
  loops(sizes.drop_back(), [&](Indices point) {
    loop(sizes.back(), [&](Index index) {
      point.push_back(index);
      body(point);
    });
  });
}

Index Emitter::getExtent(Index size, Index block, Index begin) {
  std::optional<int64_t> known = block.getConstant();
  if (size.is(block) || (known && size.isMultipleOf(*known)))
    return block;
  return min(block, size - begin);
}

void Emitter::blocks(Index size, Index block,
                     function_ref<void(Index, Index)> body) {
  loop(ceilDiv(size, block), [&](Index number) {
    Index begin = number * block;
    body(begin, getExtent(size, block, begin));
  });
}

Lanes Emitter::getLanes(int64_t width, Index active) {
  if (active.is(width))
    return {width, active};
  // Counts are small, and i32 lanes compare in one instruction.
  auto type = VectorType::get(width, getI32Type());
  Term steps(*this,
             arith::ConstantOp::create(*this, getI32VectorAttr(llvm::to_vector(
                                                  llvm::seq(int32_t(width))))));
  Value count =
      createOrFold<arith::IndexCastOp>(getI32Type(), active.get(*this));
  return {width, active,
          steps < Term(*this, createOrFold<vector::BroadcastOp>(type, count))};
}

void Emitter::vectors(Index size, int64_t width,
                      function_ref<void(Index, const Lanes &)> body) {
  Index whole = size / width;
  loop(whole, [&](Index number) { body(number * width, {width, width}); });
  if (size.isMultipleOf(width))
    return;
  Index begin = whole * width, rest = size - begin;
  int64_t narrow = std::min(width, getWidth());
  if (std::optional<int64_t> known = rest.getConstant())
    narrow = std::min<int64_t>(narrow, llvm::PowerOf2Ceil(*known));
  blocks(rest, narrow, [&](Index start, Index active) {
    body(begin + start, getLanes(narrow, active));
  });
}

void Emitter::branch(Value condition, function_ref<void()> thenBody,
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

Value Emitter::allocateScratch(Type element, Index count) {
  return memref::AllocaOp::create(*this, getBufferType(element),
                                  count.get(*this));
}

func::FuncOp Emitter::beginFunction(StringRef name, TypeRange arguments) {
  auto function =
      func::FuncOp::create(getLoc(), name, getFunctionType(arguments, {}));
  function.setPrivate();
  symbols.insert(function);
  setInsertionPointToStart(function.addEntryBlock());
  setInsertionPoint(func::ReturnOp::create(*this));
  return function;
}

} // namespace tenon::cpu
