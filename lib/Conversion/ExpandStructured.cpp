#include "Expansions.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "tenon/Conversion/Passes.h"
#include "tenon/Dialect/Dialect.h"
#include "tenon/Dialect/TensorBuilder.h"
#include "tenon/Support/Diagnostics.h"
#include "tenon/Support/NarrowAttention.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_EXPANDSTRUCTUREDPASS
#include "tenon/Conversion/Passes.h.inc"

static constexpr int64_t kMinScheduledQueries = 16;

static constexpr StringLiteral kNarrowAttention = "narrow_attention",
                               kCachedAttention = "cached_attention";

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

/// Whether `tensor` starts from a constant or a frozen argument, as a view of a
/// weight does.
static bool comesFromWeight(Value tensor) {
  Operation *source = tensor.getDefiningOp();
  for (; source && source->getNumOperands() > 0;
       source = tensor.getDefiningOp())
    tensor = source->getOperand(0);
  if (source)
    return isa<arith::ConstantOp>(source);
  auto function =
      dyn_cast<func::FuncOp>(tensor.getParentBlock()->getParentOp());
  return function && tensor.getParentBlock()->isEntryBlock() &&
         function.getArgAttr(cast<BlockArgument>(tensor).getArgNumber(),
                             kFrozenAttr);
}

/// The name that keeps `op`, which is empty if none does.
static StringRef getKeptName(Operation *op) {
  if (auto attention = dyn_cast<structured::AttentionOp>(op))
    return attention.hasKernelForm() ? getKeptAttentionName(attention) : "";
  if (auto gradients = dyn_cast<structured::AttentionGradOp>(op))
    return getKeptAttentionName(gradients);
  // A schedule packs the weight, which a few rows repay only if it is kept.
  if (auto matmul = dyn_cast<structured::QuantizedMatmulOp>(op);
      matmul && dequantizesInPlace(matmul) &&
      !comesFromWeight(matmul.getWeight()))
    return {};
  return op->getName().stripDialect();
}

static bool readsCache(structured::AttentionOp op) {
  SmallVector<OpFoldResult> sizes = op.getSizes();
  OpFoldResult queries = sizes.end()[-4], keys = sizes.end()[-3];
  return op.hasKernelForm() && !isEqualConstantIntOrValue(queries, keys) &&
         (op.getMask() || getConstantIntValue(queries).value_or(INT64_MAX) <
                              kMinScheduledQueries);
}

static bool isKept(Operation *op, ArrayRef<std::string> kept) {
  auto attention = dyn_cast<structured::AttentionOp>(op);
  return llvm::is_contained(kept, getKeptName(op)) ||
         (attention && readsCache(attention) &&
          llvm::is_contained(kept, kCachedAttention));
}

LogicalResult expandStructuredOps(Operation *root, ArrayRef<std::string> kept) {
  WalkResult refusal = root->walk([&](Operation *op) {
    if (!isa<structured::FactorizeOp, structured::TriangularSolveOp>(op) ||
        isKept(op, kept))
      return WalkResult::advance();
    emitRefusal(op->getLoc())
        << "'" << findOrigin(getOriginLoc(op)).getName().strref()
        << "' op has no lowering for a target other than the CPU";
    return WalkResult::interrupt();
  });
  if (refusal.wasInterrupted())
    return failure();
  root->walk([&](structured::AttentionGradOp op) {
    if (!isKept(op, kept))
      widen(op);
  });
  root->walk([&](Operation *any) {
    TypeSwitch<Operation *>(any)
        .Case<structured::ArgsortOp, structured::AttentionOp,
              structured::AttentionGradOp, structured::FftOp,
              structured::MersenneTwisterOp, structured::QuantizedMatmulOp,
              structured::ScanOp, structured::ScatterOp>([&](auto op) {
          if (isKept(op, kept))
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
  return success();
}

namespace {
struct ExpandStructuredPass
    : impl::ExpandStructuredPassBase<ExpandStructuredPass> {
  using Base::Base;

  void runOnOperation() override {
    for (const std::string &name : keep) {
      if (name == kNarrowAttention || name == kCachedAttention ||
          RegisteredOperationName::lookup("structured." + name, &getContext()))
        continue;
      emitError(getOperation()->getLoc())
          << "there is no op 'structured." << name << "' to keep";
      return signalPassFailure();
    }
    if (failed(expandStructuredOps(getOperation(), *keep)))
      signalPassFailure();
  }
};
} // namespace

} // namespace tenon
