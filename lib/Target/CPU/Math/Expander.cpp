#include "Expander.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tenon::cpu {

Term Expander::mad(Term x, Term y, Term z) const {
  constexpr auto contract = arith::FastMathFlags::contract;
  Value product = arith::MulFOp::create(b, x, y, contract);
  return {b, arith::AddFOp::create(b, product, z, contract)};
}

Term Expander::evaluate(Term x, ArrayRef<double> coefficients) const {
  Term accumulator = x.like(coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    accumulator = mad(accumulator, x, x.like(coefficient));
  return accumulator;
}

static unsigned getWidth(Term x) {
  return getElementTypeOrSelf(x.getType()).getIntOrFloatBitWidth();
}

Term Expander::toBits(Term x) const {
  return x.convert<arith::BitcastOp>(b.getIntegerType(getWidth(x)));
}

Term Expander::fromBits(Term x) const {
  return x.convert<arith::BitcastOp>(getWidth(x) == 32 ? Type(b.getF32Type())
                                                       : b.getF64Type());
}

Term Expander::replaceRarely(Term condition, Term usual,
                             function_ref<Term()> rare) const {
  Value any = condition;
  if (isa<VectorType>(usual.getType()))
    any = vector::ReductionOp::create(b, vector::CombiningKind::OR, any);
  auto choice = scf::IfOp::create(b, usual.getType(), any, true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(choice.thenBlock());
  scf::YieldOp::create(b, Value(condition.choose(rare(), usual)));
  b.setInsertionPointToStart(choice.elseBlock());
  scf::YieldOp::create(b, Value(usual));
  return {b, choice.getResult(0)};
}

/// A quotient that the type holds exactly may have been rounded up by one,
/// which leaves a negative rest.
Term Expander::remainder(Term x, Term y) const {
  Term dividend = x.abs(), divisor = y.abs();
  Term quotient = (dividend / divisor).apply<math::TruncOp>();
  Term rest = (-quotient).apply<math::FmaOp>(divisor, dividend);
  rest = (rest < 0).choose(rest + divisor, rest).apply<math::CopySignOp>(x);
  Term isUsual = (quotient < (getWidth(x) == 32 ? 0x1p24 : 0x1p53)) &
                 (divisor < kInfinity);
  return replaceRarely(!isUsual, rest, [&] { return x % y; });
}

} // namespace tenon::cpu
