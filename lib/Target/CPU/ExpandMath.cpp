#include "Math/Expander.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tenon/Target/CPU/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tenon::cpu;

namespace tenon {

#define GEN_PASS_DEF_CPUEXPANDMATHPASS
#include "tenon/Target/CPU/Passes.h.inc"

/// The functions that each expander has.
template <typename Kind>
static auto findCommonFunction(Operation *op) {
  return TypeSwitch<Operation *, Term (Kind::*)(Term) const>(op)
      .Case([](math::ExpOp) { return &Kind::exp; })
      .Case([](math::ExpM1Op) { return &Kind::expm1; })
      .Case([](math::LogOp) { return &Kind::log; })
      .Case([](math::Log1pOp) { return &Kind::log1p; })
      .Case([](math::TanhOp) { return &Kind::tanh; })
      .Case([](math::ErfOp) { return &Kind::erf; })
      .Case([](math::SinOp) { return &Kind::sin; })
      .Case([](math::CosOp) { return &Kind::cos; })
      .Default([](Operation *) { return nullptr; });
}

static auto findDoubleFunction(Operation *op) {
  return TypeSwitch<Operation *, Term (DoubleExpander::*)(Term) const>(op)
      .Case([](math::Exp2Op) { return &DoubleExpander::exp2; })
      .Case([](math::Log2Op) { return &DoubleExpander::log2; })
      .Case([](math::Log10Op) { return &DoubleExpander::log10; })
      .Case([](math::SinhOp) { return &DoubleExpander::sinh; })
      .Case([](math::CoshOp) { return &DoubleExpander::cosh; })
      .Case([](math::TanOp) { return &DoubleExpander::tan; })
      .Case([](math::AsinOp) { return &DoubleExpander::asin; })
      .Case([](math::AcosOp) { return &DoubleExpander::acos; })
      .Case([](math::AtanOp) { return &DoubleExpander::atan; })
      .Default(findCommonFunction<DoubleExpander>);
}

bool cpu::isExpandedInF64(Operation *op) {
  if (!findDoubleFunction(op) && !isa<math::PowFOp, math::Atan2Op>(op))
    return false;
  return getElementTypeOrSelf(op->getResult(0)).isF64() ||
         !findCommonFunction<FloatExpander>(op);
}

static Term expandInF64(ImplicitLocOpBuilder &b, Operation *op) {
  Type element = getElementTypeOrSelf(op->getResult(0));
  bool isFloat = element.isF32();
  auto widen = [&](Value operand) {
    Term term(b, operand);
    return isFloat ? term.convert<arith::ExtFOp>(b.getF64Type()) : term;
  };
  DoubleExpander expander(b, isFloat);
  Term x = widen(op->getOperand(0));
  Term result =
      isa<math::PowFOp>(op)    ? expander.pow(x, widen(op->getOperand(1)))
      : isa<math::Atan2Op>(op) ? expander.atan2(x, widen(op->getOperand(1)))
                               : (expander.*findDoubleFunction(op))(x);
  return isFloat ? result.convert<arith::TruncFOp>(element) : result;
}

static void expandIfKnown(Operation *op) {
  if (op->getNumResults() != 1 ||
      !isa<Float32Type, Float64Type>(getElementTypeOrSelf(op->getResult(0))))
    return;
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value result;
  if (auto rest = dyn_cast<arith::RemFOp>(op))
    result = Expander(b).remainder({b, rest.getLhs()}, {b, rest.getRhs()});
  else if (isExpandedInF64(op))
    result = expandInF64(b, op);
  else if (auto function = findCommonFunction<FloatExpander>(op))
    result = (FloatExpander(b).*function)({b, op->getOperand(0)});
  else
    return;
  op->getResult(0).replaceAllUsesWith(result);
  op->erase();
}

namespace {
struct CPUExpandMathPass : impl::CPUExpandMathPassBase<CPUExpandMathPass> {
  void runOnOperation() override {
    // A nested module has another processor's code.
    getOperation()->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isa<FunctionOpInterface>(op))
        op->walk(expandIfKnown);
      bool isNested =
          op != getOperation() && op->hasTrait<OpTrait::SymbolTable>();
      return isNested || isa<FunctionOpInterface>(op) ? WalkResult::skip()
                                                      : WalkResult::advance();
    });
  }
};
} // namespace

} // namespace tenon
