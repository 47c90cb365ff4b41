#include "Schedules.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tenon/Codegen/Passes.h"
#include "tenon/Support/PassInput.h"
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
    double parallel = 1, reduced = 1;
    for (auto [loop, size] : llvm::enumerate(stage.sizes))
      (loop < stage.parallelCount ? parallel : reduced) *= measure(size);
    double largest = std::max(parallel, reduced);
    for (const View &view :
         llvm::concat<const View>(stage.inputs, stage.outputs)) {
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

static void emitTransfer(Emitter &b, kernel::TransferOp op) {
  Type element = getElementTypeOrSelf(op.getSource());
  Value from = b.getAddress({b.getPointer(op.getSource()), element},
                            {b, op.getOffset()});
  Value to = b.getPointer(op.getTarget());
  callRuntime(
      b, b.symbols, op.getToHost() ? "tenonCudaDownload" : "tenonCudaUpload",
      {to, from, (Index(b, op.getCount()) * getByteSize(element)).get(b)});
}

static void schedule(Emitter &b, kernel::FuncOp kernel) {
  Block &body = kernel.front();
  auto original = llvm::filter_to_vector(
      llvm::make_pointer_range(body),
      llvm::IsaPred<kernel::AttentionOp, kernel::StageOp, kernel::SerialOp,
                    kernel::TransferOp, kernel::ViewOp, kernel::IndexOp>);
  auto locals = llvm::to_vector(body.getOps<kernel::BufferOp>());
  b.setLoc(kernel.getLoc());
  b.setInsertionPointToEnd(&body);
  SmallVector<Stage, 0> stages;
  for (auto op : body.getOps<kernel::StageOp>())
    stages.push_back(Stage::read(b, op));

  for (Operation *op : original) {
    if (auto transfer = dyn_cast<kernel::TransferOp>(op))
      emitTransfer(b, transfer);
    if (auto attention = dyn_cast<kernel::AttentionOp>(op))
      emitAttention(b, attention);
    if (auto serial = dyn_cast<kernel::SerialOp>(op))
      emitSerialLoop(b, cast<scf::ForOp>(serial.getBody()->front()));
  }
  if (!stages.empty() && stages.front().isScan)
    emitScan(b, stages.front());
  else if (!stages.empty() && suitsTiles(stages, kernel.getShared()))
    emitContraction(b, stages);
  else if (!stages.empty())
    emitGroups(b, stages, kernel.getShared());

  for (Operation *op : llvm::reverse(original))
    op->erase();
  // The others found room in registers or shared memory.
  b.setInsertionPointToEnd(&body);
  for (kernel::BufferOp local : locals) {
    if (local.getDevice())
      memref::DeallocOp::create(b, local);
    else
      local.erase();
  }
  kernel.setShared(0);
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
    if (failed(requireOutlined(*this, module)))
      return signalPassFailure();
    auto needsExpansion = [&](Operation *op) {
      auto attention = dyn_cast<kernel::AttentionOp>(op);
      return (isa<kernel::AttentionGradOp, kernel::SortOp>(op) ||
              (attention && !suitsTensorCores(attention, *known))) &&
             cast<kernel::FuncOp>(op->getParentOp()).getDevice() == kTargetName;
    };
    if (failed(requireEarlierPass(*this, module, "tenon-expand-structured",
                                  needsExpansion)))
      return signalPassFailure();
    Emitter b(module, *known, {tf32 || tf32Matmuls, tf32 || tf32Convolutions});
    for (auto kernel : llvm::to_vector(module.getOps<kernel::FuncOp>()))
      if (kernel.getDevice() == kTargetName && !kernel.isScheduled())
        schedule(b, kernel);
    module.walk([&](kernel::AwaitChecksOp barrier) {
      b.setInsertionPoint(barrier);
      callRuntime(b, b.symbols, "tenonAwaitChecks", {});
      barrier.erase();
    });
    b.finish();
  }
};
} // namespace

} // namespace tenon
