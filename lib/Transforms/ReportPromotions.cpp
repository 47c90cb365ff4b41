#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "tenon/Dialect/Ops.h"
#include "tenon/Support/Diagnostics.h"
#include "tenon/Transforms/Passes.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_REPORTPROMOTIONSPASS
#include "tenon/Transforms/Passes.h.inc"

/// The dtype that `operand` is converted to.
static Type getPromoted(OpOperand &operand) {
  Operation *op = operand.getOwner();
  if (auto elementwise = dyn_cast<ElementwiseOp>(op);
      elementwise && elementwise.getRule().promotes(operand.getOperandNumber()))
    return elementwise.getCommonDtype();
  return getDtype(isa<ConcatOp, CumprodOp, CumsumOp, ProdOp, SumOp>(op)
                      ? op->getResult(0)
                      : operand.get());
}

namespace {
struct ReportPromotionsPass
    : impl::ReportPromotionsPassBase<ReportPromotionsPass> {
  void runOnOperation() override {
    markAllAnalysesPreserved();
    getOperation().walk([](Operation *op) {
      for (OpOperand &operand : op->getOpOperands()) {
        if (!isTensor(operand.get().getType()) ||
            getPromoted(operand) == getDtype(operand.get()))
          continue;
        std::string from = formatType(getDtype(operand.get())),
                    to = formatType(getPromoted(operand));
        InFlightDiagnostic remark = emitRemark(op->getLoc())
                                    << op->getName().getStringRef()
                                    << " promotes " << from << " to " << to;
        setFacts(*remark.getUnderlyingDiagnostic(), "promotion",
                 {{"op", op->getName().stripDialect()},
                  {"source", from},
                  {"result", to}});
      }
    });
  }
};
} // namespace

} // namespace tenon
