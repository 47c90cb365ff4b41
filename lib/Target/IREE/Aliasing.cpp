#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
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

/// IREE may write in place before an earlier kernel has read the old elements.
/// A later use makes it copy.
static void keepDestination(OpOperand &destination) {
  Operation *op = destination.getOwner(),
            *source = destination.get().getDefiningOp();
  if (isa_and_present<tensor::EmptyOp>(source) ||
      (isa_and_present<linalg::FillOp, tensor::InsertSliceOp>(source) &&
       source->hasOneUse()))
    return;
  ImplicitLocOpBuilder b(op->getLoc(), op);
  // It fails on that use if it can see a constant.
  destination.set(iree::createBarrier(b, destination.get()));
  b.setInsertionPointAfter(op);
  iree::createBarrier(b, destination.get());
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

/// IREE's host gives a block's argument the register of a value whose last use
/// is the block's first op. So that op is one that uses none.
static void padMerge(Operation *first) {
  ImplicitLocOpBuilder b(first->getLoc(), first);
  Value holds = iree::createBarrier(b, arith::ConstantIntOp::create(b, 1, 1));
  cf::AssertOp::create(b, holds, "paths have merged");
}

namespace {
struct IREEAliasingPass : impl::IREEAliasingPassBase<IREEAliasingPass> {
  void runOnOperation() override {
    auto hasTensors = [](TypeRange types) {
      return llvm::any_of(types, llvm::IsaPred<TensorType>);
    };
    getOperation().walk([&](Operation *op) {
      if (auto insertion = dyn_cast<tensor::InsertSliceOp>(op)) {
        separateFromDestination(insertion);
        keepDestination(insertion.getDestMutable());
      } else if (op->getName().getStringRef() == "iree_linalg_ext.scatter") {
        keepDestination(op->getOpOperands().back());
      } else if (auto exit = dyn_cast<func::ReturnOp>(op)) {
        protectArguments(exit);
      } else if (isa<BranchOpInterface, scf::YieldOp, scf::ForOp, scf::WhileOp>(
                     op)) {
        fixOffsets(op);
      }
    });
    getOperation().walk([&](Block *block) {
      for (Operation &op : *block)
        if (isa<RegionBranchOpInterface>(op) && hasTensors(op.getResultTypes()))
          padMerge(op.getNextNode());
      if (!block->isEntryBlock() && hasTensors(block->getArgumentTypes()))
        padMerge(&block->front());
    });
  }
};
} // namespace

} // namespace tenon
