#include "Expansions.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "tenon/Conversion/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_EXPANDSTRUCTUREDPASS
#include "tenon/Conversion/Passes.h.inc"

void expandStructuredOps(Operation *root, ArrayRef<std::string> kept) {
  root->walk([&](Operation *any) {
    TypeSwitch<Operation *>(any)
        .Case<structured::ArgsortOp, structured::AttentionOp,
              structured::ScanOp, structured::ScatterOp>([&](auto op) {
          if (llvm::is_contained(kept, op->getName().stripDialect()))
            return;
          Operation *before = op->getPrevNode();
          LinalgBuilder b(op.getLoc(), op);
          Value result = expand(b, op);
          result = b.createOrFold<tensor::CastOp>(op.getType(), result);
          LinalgBuilder::inheritDevice(op, before);
          op.replaceAllUsesWith(result);
          op.erase();
        });
  });
}

namespace {
struct ExpandStructuredPass
    : impl::ExpandStructuredPassBase<ExpandStructuredPass> {
  using Base::Base;

  void runOnOperation() override {
    for (const std::string &name : keep) {
      if (RegisteredOperationName::lookup("structured." + name, &getContext()))
        continue;
      emitError(getOperation()->getLoc())
          << "there is no op 'structured." << name << "' to keep";
      return signalPassFailure();
    }
    expandStructuredOps(getOperation(), *keep);
  }
};
} // namespace

} // namespace tenon
