#include "Emitter.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cpu {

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
  if (width > getWidth())
    return vectors(rest, getWidth(), [&](Index start, const Lanes &lanes) {
      body(begin + start, lanes);
    });
  if (std::optional<int64_t> known = rest.getConstant())
    width = std::min<int64_t>(width, llvm::PowerOf2Ceil(*known));
  branch(compare(*this, arith::CmpIPredicate::ne, rest, 0),
         [&] { body(begin, getLanes(width, rest)); });
}

void Emitter::prefetch(Value buffer, Index position, bool isSoon) {
  memref::PrefetchOp::create(*this, buffer, position.get(*this),
                             /*isWrite=*/false, /*localityHint=*/isSoon ? 3 : 2,
                             /*isDataCache=*/true);
}

Value Emitter::allocateScratch(Type element, Index count) {
  return memref::AllocaOp::create(*this, getBufferType(element),
                                  count.get(*this));
}

kernel::FuncOp Emitter::beginFunction(StringRef name, TypeRange arguments) {
  clearInsertionPoint();
  auto function = kernel::FuncOp::create(*this, name, arguments);
  symbols.insert(function);
  setInsertionPointToStart(&function.front());
  return function;
}

} // namespace tenon::cpu
