#include "tenon/Codegen/Stage.h"

using namespace mlir;

namespace tenon {

int64_t getByteSize(Type element) {
  return element.isIndex() ? 8
                           : llvm::divideCeilSigned(
                                 int64_t(element.getIntOrFloatBitWidth()), 8);
}

Type View::getElementType() const { return getElementTypeOrSelf(buffer); }

Index View::locate(ArrayRef<Index> point) const {
  Index position = offset;
  for (auto [index, stride] : llvm::zip_equal(point, strides))
    position = position + index * stride;
  return position;
}

View View::read(ImplicitLocOpBuilder &b, Value view) {
  auto readStrided = [&](Value buffer, auto op) {
    return View{buffer, Index(b, op.getOffset()),
                toIndices(b, op.getStrides())};
  };
  if (auto op = view.getDefiningOp<kernel::ViewOp>())
    return readStrided(op.getBuffer(), op);
  return readStrided({}, view.getDefiningOp<kernel::IndexOp>());
}

Stage Stage::read(ImplicitLocOpBuilder &b, kernel::StageOp op) {
  auto readView = [&](Value view) { return View::read(b, view); };
  Stage stage{.sizes = toIndices(b, op.getSizes()),
              .parallelCount = op.getParallelCount(),
              .inputs = llvm::map_to_vector<4>(op.getInputs(), readView),
              .outputs = llvm::map_to_vector<1>(op.getOutputs(), readView),
              .indices = llvm::map_to_vector<0>(op.getIndices(), readView),
              .body = op.getBody(),
              .contraction = op.getContraction(),
              .isScan = op.getScan()};
  if (op.getCausal())
    stage.causal = readView(op.getCausal());
  for (unsigned side = 0; side < 2 && stage.contraction; ++side)
    stage.inputs[stage.getFactor(side)].isUnsigned = op.isFactorUnsigned(side);
  if (op.isReduction()) {
    stage.combiner = &op.getCombiner().front();
    llvm::append_range(stage.identities,
                       op.getIdentityAttr().getAsRange<TypedAttr>());
  }
  return stage;
}

Stage Stage::copy(const Indices &sizes, View from, View to) {
  return {sizes, unsigned(sizes.size()), {std::move(from)}, {std::move(to)}};
}

Stage Stage::slice(unsigned loop, Index begin, Index extent) const {
  Stage part = *this;
  part.sizes[loop] = extent;
  part.causal.reset();
  for (View &view : llvm::concat<View>(part.inputs, part.indices, part.outputs))
    view.offset = view.offset + begin * view.strides[loop];
  return part;
}

unsigned Stage::getFactor(unsigned side) const {
  return cast<kernel::StageOp>(body->getParentOp()).getFactor(side).value_or(0);
}

size_t Stage::countOps() const {
  if (!body)
    return 1;
  return body->getOperations().size() + indices.size() +
         (combiner ? combiner->getOperations().size() - 1 : 0);
}

SmallVector<Value, 4> inlineBlock(OpBuilder &b, Block &block,
                                  ValueRange arguments, IRMapping values) {
  values.map(block.getArguments(), arguments);
  for (Operation &op : block.without_terminator())
    b.clone(op, values);
  return llvm::map_to_vector<4>(
      block.getTerminator()->getOperands(),
      [&](Value result) { return values.lookupOrDefault(result); });
}

View View::getMatrix(ArrayRef<Index> point) const {
  Indices corner(point);
  corner.resize(strides.size());
  return {buffer, locate(corner), Indices(ArrayRef(strides).take_back(2)),
          isUnsigned};
}

Indices getDenseStrides(ArrayRef<Index> sizes) {
  Indices strides(sizes.size(), 1);
  for (size_t dim = sizes.size(); dim-- > 1;)
    strides[dim - 1] = strides[dim] * sizes[dim];
  return strides;
}

} // namespace tenon
