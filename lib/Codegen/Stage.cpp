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

Stage Stage::read(ImplicitLocOpBuilder &b, kernel::StageOp op) {
  auto readView = [&](Value buffer, auto view) {
    return View{buffer, Index(b, view.getOffset()),
                toIndices(b, view.getStrides())};
  };
  auto readIndex = [&](Value index) {
    return readView({}, index.getDefiningOp<kernel::IndexOp>());
  };
  kernel::ViewOp output = op.getOutputView();
  Stage stage{.sizes = toIndices(b, op.getSizes()),
              .parallelCount = op.getParallelCount(),
              .output = readView(output.getBuffer(), output),
              .indices = llvm::map_to_vector<0>(op.getIndices(), readIndex),
              .body = op.getBody(),
              .value = op.getValue(),
              .combiner = op.getCombiner(),
              .contraction = op.getContraction()};
  for (kernel::ViewOp input : op.getInputViews())
    stage.inputs.push_back(readView(input.getBuffer(), input));
  if (op.getCausal())
    stage.causal = readIndex(op.getCausal());
  if (stage.combiner)
    stage.identity =
        arith::getNeutralElement(stage.combiner).value_or(TypedAttr());
  return stage;
}

Stage Stage::copy(const Indices &sizes, View from, View to) {
  return {sizes, unsigned(sizes.size()), {std::move(from)}, std::move(to)};
}

Stage Stage::slice(unsigned loop, Index begin, Index extent) const {
  Stage part = *this;
  part.sizes[loop] = extent;
  part.causal.reset();
  for (View &view : llvm::concat<View>(part.inputs, part.indices,
                                       MutableArrayRef(part.output)))
    view.offset = view.offset + begin * view.strides[loop];
  return part;
}

unsigned Stage::getFactor(unsigned side) const {
  return cast<kernel::StageOp>(body->getParentOp()).getFactor(side).value_or(0);
}

Indices getDenseStrides(ArrayRef<Index> sizes) {
  Indices strides(sizes.size(), 1);
  for (size_t dim = sizes.size(); dim-- > 1;)
    strides[dim - 1] = strides[dim] * sizes[dim];
  return strides;
}

} // namespace tenon
