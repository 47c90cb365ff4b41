#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "tenon/Target/IREE/Dialects.h"
#include "tenon/Target/IREE/Passes.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_IREEALIASINGPASS
#include "tenon/Target/IREE/Passes.h.inc"

/// IREE would write the slice while it still reads the source from the same
/// buffer.
static void separateFromDestination(tensor::InsertSliceOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  if (!op.getDest().hasOneUse() &&
      !op.getDest().getDefiningOp<tensor::EmptyOp>())
    op.getSourceMutable().assign(iree::createBarrier(b, op.getSource()));
}

/// IREE scatters into an argument in place, unless it is used later.
static void protectArguments(func::ReturnOp exit) {
  auto function = exit->getParentOfType<func::FuncOp>();
  ImplicitLocOpBuilder b(exit.getLoc(), exit);
  for (Value argument : function.getArguments())
    if (function.isPublic() && isa<TensorType>(argument.getType()))
      iree::createBarrier(b, argument);
}

/// IREE packs several results in one buffer, and may lose their offsets where
/// paths merge.
static void fixOffsets(Operation *branch) {
  ImplicitLocOpBuilder b(branch->getLoc(), branch);
  for (OpOperand &operand : branch->getOpOperands())
    if (isa<TensorType>(operand.get().getType()))
      operand.set(iree::createBarrier(b, operand.get()));
}

namespace {
struct IREEAliasingPass : impl::IREEAliasingPassBase<IREEAliasingPass> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      if (auto insertion = dyn_cast<tensor::InsertSliceOp>(op))
        separateFromDestination(insertion);
      else if (auto exit = dyn_cast<func::ReturnOp>(op))
        protectArguments(exit);
      else if (isa<BranchOpInterface, scf::YieldOp, scf::ForOp, scf::WhileOp>(
                   op))
        fixOffsets(op);
    });
  }
};
} // namespace

} // namespace tenon
