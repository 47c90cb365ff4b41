#include "Schedules.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tenon/Target/CUDA/Passes.h"

using namespace mlir;
using namespace tenon::cuda;

namespace tenon {

#define GEN_PASS_DEF_CUDASCHEDULEPASS
#include "tenon/Target/CUDA/Passes.h.inc"

bool cuda::isNarrow(ArrayRef<Stage> stages) {
  // Schedules overshoot a size by a tile or so.
  constexpr double limit = 1 << 30;
  auto measure = [&](Index index) {
    return index.getConstant() ? std::abs(double(estimate(index))) : limit;
  };
  return llvm::all_of(stages, [&](const Stage &stage) {
    double parallel = 1, depth = 1;
    for (auto [loop, size] : llvm::enumerate(stage.sizes))
      (loop < stage.parallelCount ? parallel : depth) *= measure(size);
    double largest = std::max(parallel, depth);
    for (const View &view :
         llvm::concat<const View>(stage.inputs, ArrayRef(stage.output))) {
      double reach = measure(view.offset);
      for (auto [size, stride] : llvm::zip(stage.sizes, view.strides))
        reach += measure(size) * measure(stride);
      largest =
          view.getElementType().isIndex() ? limit : std::max(largest, reach);
    }
    // An index in the body may come from data, and must not be cut short.
    auto hasIndex = [](Operation &op) {
      return llvm::any_of(op.getOperandTypes(), llvm::IsaPred<IndexType>);
    };
    return largest < limit &&
           (!stage.body || llvm::none_of(*stage.body, hasIndex));
  });
}

static void emitTransfer(Emitter &b, const Stage &copy, bool toGpu) {
  const View &source = copy.inputs.front();
  Type element = source.getElementType();
  Value from =
      b.getAddress({b.getPointer(source.buffer), element}, source.offset);
  Value to = b.getPointer(copy.output.buffer);
  callRuntime(b, b.symbols, toGpu ? "tenonCudaUpload" : "tenonCudaDownload",
              {to, from, (product(copy.sizes) * getByteSize(element)).get(b)});
}

static void schedule(Emitter &b, func::FuncOp kernel) {
  Block &body = kernel.front();
  auto original = llvm::filter_to_vector(
      llvm::make_pointer_range(body),
      llvm::IsaPred<linalg::LinalgOp, memref::ReinterpretCastOp, scf::ForOp>);
  b.setLoc(kernel.getLoc());
  b.setInsertionPointAfter(original.back());
  SmallVector<Stage, 0> stages;
  for (auto op : body.getOps<linalg::GenericOp>())
    stages.push_back(Stage::read(b, op));

  auto shared = kernel->getAttrOfType<IntegerAttr>(kSharedLoopsAttr);
  if (kernel->hasAttr(kTransferAttr))
    emitTransfer(b, stages.front(), kernel->hasAttr(kOnGpuAttr));
  else if (!shared)
    emitSerialLoop(b, cast<scf::ForOp>(original.back()));
  else if (suitsTiles(stages, shared.getInt()))
    emitContraction(b, stages);
  else
    emitGroups(b, stages, shared.getInt());

  for (Operation *op : llvm::reverse(original))
    op->erase();
  // The locals that found room in registers or shared memory.
  for (auto dealloc : llvm::to_vector(body.getOps<memref::DeallocOp>())) {
    Operation *alloc = dealloc.getMemref().getDefiningOp();
    if (alloc->hasAttr(kOnGpuAttr))
      continue;
    dealloc.erase();
    alloc->erase();
  }
  kernel->removeAttr(kSharedLoopsAttr);
}

namespace {
struct CUDASchedulePass : impl::CUDASchedulePassBase<CUDASchedulePass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    llvm::Expected<Chip> known = Chip::get(chip);
    if (!known) {
      emitError(module.getLoc(), toString(known.takeError()));
      return signalPassFailure();
    }
    Emitter b(module, *known, {tf32 || tf32Matmuls, tf32 || tf32Convolutions});
    for (auto kernel : llvm::to_vector(module.getOps<func::FuncOp>()))
      if (kernel->hasAttr(kOnGpuAttr) || kernel->hasAttr(kTransferAttr))
        schedule(b, kernel);
    b.finish();
  }
};
} // namespace

} // namespace tenon
