#include "KernelBuilder.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tenon/Support/Recompute.h"

using namespace mlir;

namespace tenon::fusion {

KernelBuilder::KernelBuilder(ImplicitLocOpBuilder &host, SizeTable &sizes,
                             StringAttr device, unsigned sharedCount)
    : ImplicitLocOpBuilder(host.getLoc(), host.getContext()), sizes(sizes),
      region(kernel::RegionOp::create(host, sharedCount, /*frozen=*/false,
                                      device)) {
  createBlock(&region.getRegion());
}

Index KernelBuilder::get(const Size &size) {
  if (size.isStatic())
    return size.getFactor();
  auto [entry, isNew] = products.try_emplace(size, 1);
  if (!isNew)
    return entry->second;
  ImplicitLocOpBuilder host(getLoc(), region);
  InsertionGuard guard(*this);
  setInsertionPointToStart(region.getBody());
  for (unsigned symbol : size.getSymbols())
    entry->second =
        entry->second * Index(*this, sizes.materialize(host, symbol));
  return entry->second = entry->second * size.getFactor();
}

Index KernelBuilder::locate(const Access &access, ArrayRef<Index> indices) {
  Index position = get(access.offset);
  for (auto [index, stride] : llvm::zip_equal(indices, access.strides))
    position = position + index * get(stride);
  return position;
}

Value KernelBuilder::getView(const Access &access) {
  for (const auto &[known, view] : views)
    if (known == access)
      return view;
  auto fold = [&](const Size &size) { return get(size).fold(*this); };
  OpFoldResult offset = fold(access.offset);
  auto strides = llvm::map_to_vector(access.strides, fold);
  Value view =
      access.buffer
          ? Value(kernel::ViewOp::create(*this, access.buffer, offset, strides))
          : kernel::IndexOp::create(*this, offset, strides);
  views.emplace_back(access, view);
  return view;
}

void KernelBuilder::cloneRegion(Region &from, Region &to) {
  InsertionGuard guard(*this);
  setInsertionPoint(to.getParentOp());
  IRMapping values;
  visitUsedValuesDefinedAbove(from, [&](OpOperand *use) {
    recompute(*this, use->get(), from.getParentOfType<kernel::RegionOp>(),
              values);
  });
  from.cloneInto(&to, values);
}

kernel::StageOp KernelBuilder::addStage(const Nest &nest) {
  kernel::StageOp original = nest.op;
  if (original)
    setLoc(original.getLoc());
  auto fold = [&](const Size &size) { return get(size).fold(*this); };
  auto toView = [&](const Access &access) { return getView(access); };
  auto [parallel, dynamicParallel] =
      decomposeMixedValues(llvm::map_to_vector(nest.getParallelSizes(), fold));
  auto [reduction, dynamicReduction] =
      decomposeMixedValues(llvm::map_to_vector(nest.getReductionSizes(), fold));
  auto inputs = llvm::map_to_vector(nest.inputs, toView);
  auto indices = llvm::map_to_vector(nest.indices, toView);
  Value causal = nest.causal ? getView(*nest.causal) : Value();
  auto outputs = llvm::map_to_vector(nest.outputs, toView);
  auto stage = kernel::StageOp::create(
      *this, kernel::ContractionAttr(), dynamicParallel, parallel,
      dynamicReduction, reduction, inputs, indices, causal, outputs,
      original ? original.getIdentityAttr() : ArrayAttr(),
      original && original.getPartial(), nest.isScan,
      original ? original.getCopyReasonAttr() : StringAttr());
  stage.setContraction(nest.contraction);
  if (original) {
    cloneRegion(original.getRegion(), stage.getRegion());
    cloneRegion(original.getCombiner(), stage.getCombiner());
    return stage;
  }
  Block *body = createBlock(&stage.getRegion());
  for (const Access &input : nest.inputs)
    body->addArgument(getElementTypeOrSelf(input.buffer), getLoc());
  for (size_t index = 0; index < nest.indices.size(); ++index)
    body->addArgument(getIndexType(), getLoc());
  return stage;
}

kernel::BufferOp allocateBuffer(ImplicitLocOpBuilder &host, SizeTable &sizes,
                                Type element, const Size &count,
                                StringAttr device) {
  return kernel::BufferOp::create(
      host, element, sizes.materialize(host, count).fold(host), device);
}

kernel::StageOp getOnlyStage(kernel::RegionOp kernel) {
  auto stages = kernel.getOps<kernel::StageOp>();
  if (!llvm::hasSingleElement(stages) ||
      !kernel.getOps<kernel::BufferOp>().empty())
    return {};
  kernel::StageOp stage = *stages.begin();
  return stage.getParallelCount() == kernel.getShared() && !stage.getScan()
             ? stage
             : nullptr;
}

} // namespace tenon::fusion
