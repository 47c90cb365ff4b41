#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include "tenon/Target/IREE/Dialects.h"
#include "tenon/Target/IREE/Passes.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_IREERESHAPESPASS
#include "tenon/Target/IREE/Passes.h.inc"

static void convert(tensor::ReshapeOp op) {
  auto list = op.getShape().getDefiningOp<tensor::FromElementsOp>();
  if (!list)
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value source = op.getSource(), result;
  auto from = cast<RankedTensorType>(source.getType()),
       to = cast<RankedTensorType>(op.getType());
  if (from.hasStaticShape() && to.hasStaticShape() && from.getRank() > 1 &&
      to.getRank() > 1 && from.getNumElements() > 0) {
    // IREE fuses across these two.
    auto whole = [](RankedTensorType type) {
      return SmallVector<ReassociationIndices>{
          llvm::to_vector<2>(llvm::seq(type.getRank()))};
    };
    result = tensor::ExpandShapeOp::create(
        b, to, tensor::CollapseShapeOp::create(b, source, whole(from)),
        whole(to));
  } else {
    SmallVector<Value> operands = iree::withSizes(b, source);
    for (auto [size, value] : llvm::zip(to.getShape(), list.getElements()))
      if (ShapedType::isDynamic(size))
        operands.push_back(value);
    Attribute segments =
        b.getDenseI32ArrayAttr({1, int32_t(from.getNumDynamicDims()),
                                int32_t(to.getNumDynamicDims())});
    result = iree::createForeign(b, "flow.tensor.reshape", operands, to,
                                 {{"operandSegmentSizes", segments}})
                 ->getResult(0);
  }
  op.replaceAllUsesWith(result);
  op.erase();
  if (list.use_empty())
    list.erase();
}

namespace {
struct IREEReshapesPass : impl::IREEReshapesPassBase<IREEReshapesPass> {
  void runOnOperation() override { getOperation().walk(convert); }
};
} // namespace

} // namespace tenon
