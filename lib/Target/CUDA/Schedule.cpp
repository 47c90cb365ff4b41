#include "GpuSelection.h"
#include "Schedules.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tenon/Codegen/Passes.h"
#include "tenon/Support/PassInput.h"
#include "tenon/Target/CUDA/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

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
  Value bytes = (Index(b, op.getCount()) * getByteSize(element)).get(b);
  if (std::optional<int64_t> peer = getGpu(op.getPeerAttr()))
    callRuntime(b, b.symbols, "tenonCudaCopyFromPeer",
                {to, from, bytes, Index(*peer).get(b)});
  else
    callRuntime(b, b.symbols,
                op.getToHost() ? "tenonCudaDownload" : "tenonCudaUpload",
                {to, from, bytes});
}

static void emitWork(Emitter &b, ArrayRef<Operation *> ops, unsigned shared) {
  SmallVector<Stage, 0> stages;
  for (Operation *any : ops)
    TypeSwitch<Operation *>(any)
        .Case([&](kernel::StageOp op) { stages.push_back(Stage::read(b, op)); })
        .Case([&](kernel::TransferOp op) { emitTransfer(b, op); })
        .Case([&](kernel::AttentionOp op) { emitAttention(b, op); })
        .Case([&](kernel::AttentionGradOp op) { emitAttentionGrad(b, op); })
        .Case([&](kernel::SortOp op) { emitSort(b, op); })
        .Case([&](kernel::SerialOp op) {
          emitSerialLoop(b, cast<scf::ForOp>(op.getBody()->front()));
        });
  if (stages.empty())
    return;
  if (stages.front().isScan)
    emitScan(b, stages.front());
  else if (suitsTiles(stages, shared))
    emitContraction(b, stages);
  else
    emitGroups(b, stages, shared);
}

static void schedule(Emitter &b, kernel::FuncOp kernel) {
  Block &body = kernel.front();
  auto original =
      llvm::filter_to_vector(llvm::make_pointer_range(body), [](Operation *op) {
        return kernel::isWork(*op) || isa<kernel::ViewOp, kernel::IndexOp>(op);
      });
  b.setLoc(kernel.getLoc());
  b.setInsertionPointToEnd(&body);
  withGpu(b, b.symbols, kernel.getDeviceAttr(),
          [&] { emitWork(b, original, kernel.getShared()); });

  for (Operation *op : llvm::reverse(original))
    op->erase();
  // The others found room in registers or shared memory.
  b.setInsertionPointToEnd(&body);
  for (kernel::BufferOp local :
       llvm::to_vector(body.getOps<kernel::BufferOp>())) {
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
      return (isa<kernel::FactorizeOp, kernel::FftOp, kernel::TriangularSolveOp,
                  kernel::MersenneTwisterOp, kernel::QuantizedMatmulOp>(op) ||
              (isa<kernel::AttentionOp, kernel::AttentionGradOp>(op) &&
               !suitsTensorCores(op, *known))) &&
             getGpu(cast<kernel::FuncOp>(op->getParentOp()).getDeviceAttr());
    };
    if (failed(requireEarlierPass(*this, module, "tenon-expand-structured",
                                  needsExpansion)))
      return signalPassFailure();
    Emitter b(module, *known, {tf32 || tf32Matmuls, tf32 || tf32Convolutions});
    for (auto kernel : llvm::to_vector(module.getOps<kernel::FuncOp>()))
      if (getGpu(kernel.getDeviceAttr()) && !kernel.isScheduled())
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
