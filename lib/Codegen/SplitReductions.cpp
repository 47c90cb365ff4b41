#include "KernelBuilder.h"
#include "PassInput.h"

using namespace mlir;
using namespace tenon::fusion;

namespace tenon {

#define GEN_PASS_DEF_SPLITREDUCTIONSPASS
#include "tenon/Codegen/Passes.h.inc"

static ReductionShape getReductionShape(const Nest &nest) {
  Size results = product(nest.getParallelSizes()),
       terms = product(nest.getReductionSizes());
  Sizes strides = getLeadingStrides(nest.inputs, nest.sizes.size());
  return {results.estimate(),
          terms.estimate(),
          results.isStatic(),
          terms.isStatic(),
          llvm::is_contained(ArrayRef(strides).drop_front(nest.parallelCount),
                             Size(1)),
          nest.contraction
              ? std::optional(nest.getParallelSizes().back().estimate())
              : std::nullopt};
}

/// Reduces parts of `step` iterations of the outermost reduction loop in
/// parallel, then what is left of that loop, and then all their results.
static void splitReduction(kernel::RegionOp kernel, Nest nest, int64_t step,
                           SizeTable &sizes) {
  ImplicitLocOpBuilder host(nest.op.getLoc(), kernel);
  auto addKernel =
      [&](Nest stage,
          function_ref<void(KernelBuilder &, kernel::StageOp)> fill = {}) {
        if (product(stage.getParallelSizes()).is(0))
          return;
        stage.simplify();
        KernelBuilder b(host, sizes, kernel.getDeviceAttr(),
                        stage.parallelCount);
        kernel::StageOp op = b.addStage(stage);
        if (fill)
          fill(b, op);
      };
  unsigned loop = nest.parallelCount;
  Size count = sizes.divide(nest.sizes[loop], step);
  Size rest = sizes.add(nest.sizes[loop], count * -step);

  // The partial results have the parts outermost.
  Sizes shape(nest.getParallelSizes());
  shape.push_back(rest.is(0) ? count : sizes.add(count, 1));
  SmallVector<int64_t> order = getIdentityOrder(shape.size());
  std::rotate(order.begin(), order.end() - 1, order.end());
  Sizes strides = getDenseStrides(shape, order);
  Nest last{shape, loop, nest.outputs};
  for (auto [result, partials] : llvm::zip(last.outputs, nest.outputs)) {
    result.strides.truncate(shape.size());
    partials = {allocateBuffer(host, sizes, getElementTypeOrSelf(result.buffer),
                               product(shape), kernel.getDeviceAttr()),
                0, strides};
    last.inputs.push_back(partials);
    partials.strides[loop] = 0;
    partials.strides.resize(nest.sizes.size());
  }
  Size partStride = strides[loop];
  nest.causal.reset();

  Nest parts = nest;
  parts.sizes[loop] = count * step;
  parts.split(loop, step);
  for (Access &partials : parts.outputs)
    partials.strides[loop] = partStride;
  ++parts.parallelCount;
  llvm::append_range(order, llvm::seq<int64_t>(loop + 1, parts.sizes.size()));
  parts.reorder(order);
  addKernel(parts, [](KernelBuilder &, kernel::StageOp stage) {
    stage.setPartial(true);
  });

  if (!rest.is(0)) {
    for (Access &access : llvm::concat<Access>(nest.inputs, nest.indices))
      access.offset =
          sizes.add(access.offset, access.strides[loop] * count * step);
    nest.sizes[loop] = rest;
    for (Access &partials : nest.outputs)
      partials.offset = partStride * count;
    addKernel(nest);
  }

  addKernel(last, [&](KernelBuilder &b, kernel::StageOp stage) {
    kernel::YieldOp::create(b, stage.getBody()->getArguments());
    stage.setIdentityAttr(nest.op.getIdentityAttr());
    b.cloneRegion(nest.op.getCombiner(), stage.getCombiner());
  });
}

static LogicalResult splitReductions(Block &block) {
  SizeTable sizes;
  SmallVector<kernel::RegionOp> replaced;
  for (auto kernel : block.getOps<kernel::RegionOp>()) {
    kernel::StageOp stage = getOnlyStage(kernel);
    if (!stage || !stage.isReduction() || stage.getPartial() ||
        kernel.getFrozen())
      continue;
    const CostModel *costs = findCostModel(kernel, kernel.getDeviceAttr());
    if (!costs)
      return failure();
    Nest nest = Nest::read(sizes, stage);
    std::optional<double> length =
        costs->getSplitLength(getReductionShape(nest));
    if (!length || product(nest.sizes).is(0))
      continue;
    double inner = product(nest.getReductionSizes().drop_front()).estimate();
    splitReduction(kernel, nest, std::max<int64_t>(int64_t(*length / inner), 1),
                   sizes);
    replaced.push_back(kernel);
  }
  for (kernel::RegionOp kernel : replaced)
    kernel.erase();
  return success();
}

namespace {
struct SplitReductionsPass
    : impl::SplitReductionsPassBase<SplitReductionsPass> {
  void runOnOperation() override {
    if (failed(requireFused(*this, getOperation())))
      return signalPassFailure();
    for (Block *block : findKernelBlocks(getOperation()))
      if (failed(splitReductions(*block)))
        return signalPassFailure();
  }
};
} // namespace

} // namespace tenon
