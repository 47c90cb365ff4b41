#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "tenon/Dialect/TensorBuilder.h"
#include "tenon/Transforms/Passes.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_EXPLICITPROMOTIONPASS
#include "tenon/Transforms/Passes.h.inc"

/// Most numbers wrap or overflow on their way to the common dtype. Eager checks
/// the range of a few instead.
static bool isRangeChecked(ElementwiseOp op, Value operand) {
  return isNumber(operand.getType()) &&
         (isa<ClampOp>(op) ||
          (isa<WhereOp>(op) && isa<IntegerType>(op.getCommonDtype())));
}

/// Eager rejects a negative number as an integer's exponent, but no tensor.
static void checkExponent(TensorBuilder &b, PowOp op) {
  if (!op.getRhs().getType().isInteger(64) ||
      !isa<IntegerType>(getDtype(op.getResult())))
    return;
  Value valid = b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::sge,
                                              op.getRhs(), b.integer(0));
  b.require(valid, "raises an integer to a negative power");
}

static void makeExplicit(TensorBuilder &b, ElementwiseOp op) {
  if (auto pow = dyn_cast<PowOp>(*op))
    checkExponent(b, pow);

  Type common = op.getCommonDtype(), widest = common;
  SmallVector<Value> operands;
  for (auto [index, operand] : llvm::enumerate(op->getOperands())) {
    Type dtype = op.getOperandDtype(index);
    if (op.getRule().promotes(index) && dtype != common)
      widest = dtype;
    if (index >= op.getRule().first + op.getRule().count)
      operands.push_back(operand);
    else if (isRangeChecked(op, operand))
      operands.push_back(b.argument(operand, dtype));
    else
      operands.push_back(b.cast(operand, dtype));
  }
  op->removeAttr("default_dtype");
  if (widest == common)
    return op->setOperands(operands);

  // One operand is read more precisely, so the op computes in its dtype.
  for (Value &operand : operands)
    operand = b.cast(operand, widest);
  Operation *wide = b.clone(*op);
  wide->setOperands(operands);
  Value result = wide->getResult(0);
  result.setType(getTensorType(result).clone(widest));
  op->getResult(0).replaceAllUsesWith(b.cast(result, common));
  op->erase();
}

static void makeExplicit(TensorBuilder &b, Operation *op) {
  if (auto elementwise = dyn_cast<ElementwiseOp>(op))
    return makeExplicit(b, elementwise);
  if (isa<ConcatOp, SumOp, ProdOp, CumsumOp, CumprodOp, AnyOp, AllOp>(op))
    for (OpOperand &operand : op->getOpOperands())
      operand.set(b.cast(operand.get(), getDtype(op->getResult(0))));
}

namespace {
struct ExplicitPromotionPass
    : impl::ExplicitPromotionPassBase<ExplicitPromotionPass> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      if (!isa_and_present<TenonDialect>(op->getDialect()))
        return;
      TensorBuilder b(op);
      makeExplicit(b, op);
    });
  }
};
} // namespace

} // namespace tenon
