#include "Expansions.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "tenon/Conversion/Passes.h"
#include "tenon/Support/NarrowAttention.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_EXPANDSTRUCTUREDPASS
#include "tenon/Conversion/Passes.h.inc"

static constexpr int64_t kMinScheduledQueries = 16;

static constexpr StringLiteral kNarrowAttention = "narrow_attention";

/// The name that keeps either attention op, which is empty if none does.
static StringRef getKeptAttentionName(auto op) {
  SmallVector<OpFoldResult> all = op.getSizes();
  auto sizes =
      llvm::map_to_vector(ArrayRef(all).take_back(4), getConstantIntValue);
  Type element = getElementTypeOrSelf(op.getQuery());
  bool isWide = element == op.getScale().getType();
  if (isWide && isa<structured::AttentionGradOp>(op))
    return op->getName().stripDialect();
  if (sizes[0] && *sizes[0] < kMinScheduledQueries)
    return {};
  if (isWide)
    return op->getName().stripDialect();
  return isNarrowAttention(element, sizes[2], sizes[3])
             ? StringRef(kNarrowAttention)
             : StringRef();
}

/// The name that keeps `op`, which is empty if none does.
static StringRef getKeptName(Operation *op) {
  if (auto attention = dyn_cast<structured::AttentionOp>(op))
    return attention.hasKernelForm() ? getKeptAttentionName(attention) : "";
  if (auto gradients = dyn_cast<structured::AttentionGradOp>(op))
    return getKeptAttentionName(gradients);
  return op->getName().stripDialect();
}

void expandStructuredOps(Operation *root, ArrayRef<std::string> kept) {
  root->walk([&](structured::AttentionGradOp op) {
    if (!llvm::is_contained(kept, getKeptName(op)))
      widen(op);
  });
  root->walk([&](Operation *any) {
    TypeSwitch<Operation *>(any)
        .Case<structured::ArgsortOp, structured::AttentionOp,
              structured::AttentionGradOp, structured::ScanOp,
              structured::ScatterOp>([&](auto op) {
          if (llvm::is_contained(kept, getKeptName(op)))
            return;
          Operation *before = op->getPrevNode();
          LinalgBuilder b(op.getLoc(), op);
          SmallVector<Value> results{expand(b, op)};
          for (auto [result, type] : llvm::zip(results, op->getResultTypes()))
            result = b.createOrFold<tensor::CastOp>(type, result);
          LinalgBuilder::inheritDevice(op, before);
          op->replaceAllUsesWith(results);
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
      if (name == kNarrowAttention ||
          RegisteredOperationName::lookup("structured." + name, &getContext()))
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
