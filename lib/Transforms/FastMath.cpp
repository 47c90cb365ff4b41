#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "tenon/Dialect/Ops.h"
#include "tenon/Transforms/Passes.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_FASTMATHPASS
#include "tenon/Transforms/Passes.h.inc"

namespace {
struct FastMathPass : impl::FastMathPassBase<FastMathPass> {
  void runOnOperation() override {
    using enum arith::FastMathFlags;
    getOperation().walk([](ElementwiseOp op) {
      if (isa<AddOp, SubOp, MulOp, DivOp>(op))
        op.setFastmath(op.getFastmath() | nnan | ninf | nsz);
    });
  }
};
} // namespace

} // namespace tenon
