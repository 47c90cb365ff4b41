#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "tenon/Support/Term.h"
#include "tenon/Target/IREE/Dialects.h"
#include "tenon/Target/IREE/Passes.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_IREEKERNELSPASS
#include "tenon/Target/IREE/Passes.h.inc"

/// IREE drops results when it moves a transpose through a kernel.
static void splitResults(linalg::GenericOp op) {
  if (op->getNumResults() < 2 || op.getNumReductionLoops() > 0)
    return;
  IRRewriter rewriter(op);
  for (OpResult result : op->getResults()) {
    rewriter.setInsertionPoint(op);
    auto own = cast<linalg::GenericOp>(rewriter.clone(*op));
    result.replaceAllUsesWith(own->getResult(result.getResultNumber()));
    rewriter.setInsertionPoint(own);
    (void)linalg::deduplicateOperandsAndRemoveDeadResults(
        rewriter, own, /*removeOutputs=*/true);
  }
  op.erase();
}

/// Where a window has one position, IREE takes the input's size for its own.
/// Where it has one element and a stride, IREE computes only what it reads of
/// the input, though others read the rest.
static void trimWindows(linalg::LinalgOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  SmallVector<int64_t> ranges = op.getStaticLoopRanges();
  for (OpOperand *input : op.getDpsInputOperands()) {
    AffineMap map = op.getMatchingIndexingMap(input);
    if (map.isProjectedPermutation(/*allowZeroInResults=*/true) ||
        llvm::is_contained(ranges, 0))
      continue;
    // With the loops of one iteration gone, these indices are single loops.
    auto loops = llvm::map_to_vector(
        llvm::seq<unsigned>(ranges.size()), [&](unsigned loop) {
          return ranges[loop] == 1 ? b.getAffineConstantExpr(0)
                                   : b.getAffineDimExpr(loop);
        });
    Value tensor = input->get();
    SmallVector<OpFoldResult> sizes =
        tensor::getMixedSizes(b, b.getLoc(), tensor);
    bool skips = false;
    for (auto [index, size] : llvm::zip(map.getResults(), sizes)) {
      AffineExpr simple = index.replaceDims(loops);
      skips |= simple.getKind() == AffineExprKind::Mul;
      auto loop = dyn_cast<AffineDimExpr>(simple);
      if (simple == 0)
        size = b.getIndexAttr(1);
      else if (loop && simple != index)
        size = op.createLoopRanges(b, b.getLoc())[loop.getPosition()].size;
    }
    SmallVector<OpFoldResult> zeros(sizes.size(), b.getIndexAttr(0)),
        ones(sizes.size(), b.getIndexAttr(1));
    tensor = b.createOrFold<tensor::ExtractSliceOp>(tensor, zeros, sizes, ones);
    input->set(skips ? iree::createBarrier(b, tensor) : tensor);
  }
}

/// Removes a read of an empty tensor. The read never runs, but IREE would
/// allocate the tensor.
static void dropReadOfNothing(tensor::ExtractOp op) {
  if (!llvm::is_contained(op.getTensor().getType().getShape(), 0))
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  op.replaceAllUsesWith(Value(makeConstant(b, op.getType(), 0)));
  op.erase();
}

/// For SPIR-V, IREE cannot load a vector of bf16 that is then widened.
static void widenByHand(arith::ExtFOp op) {
  if (!op.getIn().getType().isBF16())
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Term bits = Term(b, op.getIn())
                  .convert<arith::BitcastOp>(b.getI16Type())
                  .convert<arith::ExtUIOp>(b.getI32Type());
  op.replaceAllUsesWith(
      Value((bits << 16).convert<arith::BitcastOp>(op.getType())));
  op.erase();
}

/// IREE would compute the source in the kernel that reads the slice, and race.
static void isolateSource(tensor::ExtractSliceOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  if (!op.hasUnitStride())
    op.getSourceMutable().assign(iree::createBarrier(b, op.getSource()));
}

/// Where a fused kernel pads several rows to one tile each, IREE may pad them
/// as a single row. A tile is a power of two, and at most 32.
static bool padsShortRows(linalg::LinalgOp op) {
  if (op.getNumParallelLoops() < 3 || !linalg::isaContractionOpInterface(op))
    return false;
  return llvm::any_of(
      op.getShape(op.getDpsInitOperand(0)).drop_front(), [](int64_t size) {
        return size > 0 && size < 32 && !llvm::isPowerOf2_64(size);
      });
}

static void isolate(linalg::LinalgOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  for (OpOperand *input : op.getDpsInputOperands())
    if (isa<TensorType>(input->get().getType()) &&
        op.payloadUsesValueFromOperand(input))
      input->set(iree::createBarrier(b, input->get()));
  op->walk([&](tensor::ExtractOp read) {
    read.getTensorMutable().assign(iree::createBarrier(b, read.getTensor()));
  });
  b.setInsertionPointAfter(op);
  for (Value result : op->getResults()) {
    auto uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
    Value hidden = iree::createBarrier(b, result);
    for (OpOperand *use : uses)
      use->set(hidden);
  }
}

namespace {
struct IREEKernelsPass : impl::IREEKernelsPassBase<IREEKernelsPass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    function.walk(dropReadOfNothing);
    function.walk(splitResults);
    function.walk(trimWindows);
    if (spirv) {
      function.walk(widenByHand);
      function.walk(isolateSource);
    }
    function.walk([&](linalg::LinalgOp op) {
      if (!isa<linalg::FillOp>(op) &&
          (isolateAll || padsShortRows(op) ||
           (spirv && op.getNumReductionLoops() > 0)))
        isolate(op);
    });
  }
};
} // namespace

} // namespace tenon
