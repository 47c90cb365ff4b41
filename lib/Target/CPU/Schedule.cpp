#include "PackAhead.h"
#include "Tiling.h"
#include "Triangle.h"

#include "mlir/Dialect/AMX/AMXDialect.h"
#include "mlir/Dialect/ArmNeon/ArmNeonDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/X86Vector/X86VectorDialect.h"
#include "tenon/Codegen/Passes.h"
#include "tenon/Target/CPU/Passes.h"

using namespace mlir;
using namespace tenon::cpu;

namespace tenon {

#define GEN_PASS_DEF_CPUSCHEDULEPASS
#include "tenon/Target/CPU/Passes.h.inc"

namespace {
class KernelScheduler {
public:
  KernelScheduler(Emitter &b, LaunchedKernel &launched)
      : b(b), launched(launched), kernel(launched.function),
        sharedCount(kernel.getShared()) {}

  void run();

private:
  PlannedStage plan(kernel::StageOp op);
  template <typename Plan>
  void packAhead(Stage &stage, Plan &contraction);
  void emitTile(const Box &box, ArrayRef<Index> tile);

  Emitter &b;
  LaunchedKernel &launched;
  kernel::FuncOp kernel;
  unsigned sharedCount;
  SmallVector<PlannedStage, 0> stages;
};
} // namespace

template <typename Plan>
void KernelScheduler::packAhead(Stage &stage, Plan &contraction) {
  const View &source = contraction.getRhs(stage);
  Indices sizes = stage.sizes;
  for (unsigned loop = 0; loop < contraction.getColumnLoop(); ++loop)
    if (source.strides[loop].is(0))
      sizes[loop] = 1;
  auto pack = [&](ArrayRef<View> views, const Indices &inside, Value packed) {
    Stage operand = stage;
    operand.sizes = inside;
    llvm::fill(operand.inputs, views.front());
    contraction.emitPacking(b, operand, packed);
  };
  contraction.usePacked(
      stage, launched.packAhead(b, {source}, sizes, contraction.getPackedType(),
                                contraction.getPackedCount(stage), pack));
}

/// A local buffer shrinks to one tile of scratch memory.
void KernelScheduler::emitTile(const Box &box, ArrayRef<Index> tile) {
  DenseMap<Value, View> scratch;
  std::optional<Triangle> triangle = Triangle::find(stages, sharedCount);
  for (auto [position, planned] : llvm::enumerate(stages)) {
    const auto &[whole, plan] = planned;
    for (const View &output : whole.outputs) {
      if (!output.buffer.getDefiningOp<kernel::BufferOp>())
        continue;
      Indices sizes(tile);
      sizes.push_back(
          product(whole.getParallelSizes().drop_front(sharedCount)));
      scratch[output.buffer] = {
          b.allocateScratch(output.getElementType(), product(sizes)), 0,
          getDenseStrides(sizes)};
    }
    Stage stage = box.cut(whole);
    if (triangle)
      stage = triangle->trim(
          stage, position, box,
          std::get<Contraction>(stages.front().plan).getPanelWidth());
    for (View &view : llvm::concat<View>(stage.inputs, stage.outputs)) {
      auto found = scratch.find(view.buffer);
      if (found == scratch.end())
        continue;
      view.buffer = found->second.buffer;
      view.offset = 0;
      llvm::copy(ArrayRef(found->second.strides).drop_back(),
                 view.strides.begin());
    }

    b.setLoc(stage.body->getParentOp()->getLoc());
    if (const auto *contraction = std::get_if<Contraction>(&plan))
      contraction->emit(b, stage);
    else if (const auto *winograd = std::get_if<Winograd>(&plan))
      winograd->emit(b, stage);
    else if (stage.isScan)
      emitScan(b, stage);
    else
      (stage.combiner ? emitReduction
                      : emitElementwise)(b, stage, std::get<VectorPlan>(plan));
  }
}

PlannedStage KernelScheduler::plan(kernel::StageOp op) {
  Stage stage = Stage::read(b, op);
  if (!stage.contraction)
    return {stage, VectorPlan::choose(b, stage)};
  if (std::optional<Winograd> winograd = Winograd::match(b, stage);
      winograd && stages.empty() && sharedCount == stage.parallelCount &&
      !stage.causal && !kernel.getFrozen() &&
      launched.isFrozen(winograd->getRhs(stage).buffer))
    return {stage, *winograd};
  return {stage, Contraction(b, stage)};
}

void KernelScheduler::run() {
  Block &body = kernel.front();
  auto original =
      llvm::filter_to_vector(llvm::make_pointer_range(body),
                             llvm::IsaPred<kernel::StageOp, kernel::ViewOp,
                                           kernel::IndexOp, kernel::BufferOp>);
  b.setLoc(kernel.getLoc());
  b.setInsertionPointToEnd(&body);
  for (auto op : body.getOps<kernel::StageOp>())
    stages.push_back(plan(op));

  Indices tile = chooseTile(b, stages, sharedCount);
  for (PlannedStage &planned : stages) {
    if (auto *winograd = std::get_if<Winograd>(&planned.plan))
      packAhead(planned.stage, *winograd);
    auto *contraction = std::get_if<Contraction>(&planned.plan);
    if (!contraction)
      continue;
    // A panel is packed where it is used if few tiles use it.
    unsigned first = contraction->getFirstRowLoop();
    unsigned count = contraction->getColumnLoop() - first;
    Index rows = product(ArrayRef(planned.stage.sizes).slice(first, count));
    Index tileRows = product(ArrayRef(tile).slice(first, count));
    bool isReused = rows.getConstant() && tileRows.getConstant()
                        ? !rows.is(tileRows)
                        : sharedCount < planned.stage.parallelCount;
    Value operand = contraction->getRhs(planned.stage).buffer;
    if (isa<BlockArgument>(operand) && !kernel.getFrozen() &&
        (isReused || launched.isFrozen(operand)))
      packAhead(planned.stage, *contraction);
  }

  Indices sizes(ArrayRef(stages.front().stage.sizes).take_front(sharedCount));
  forTiles(b, sizes, tile, product(tile) * getWork(stages, sharedCount),
           [&](const Box &box) { emitTile(box, tile); });
  for (Operation *op : llvm::reverse(original))
    op->erase();
  kernel.setShared(0);
}

/// For a kernel whose one op takes the place of stages.
static void scheduleWork(Emitter &b, LaunchedKernel &kernel, Operation *work) {
  b.setLoc(work->getLoc());
  b.setInsertionPoint(work);
  if (auto sort = dyn_cast<kernel::SortOp>(work))
    emitSort(b, sort);
  else if (auto attention = dyn_cast<kernel::AttentionOp>(work))
    emitAttention(b, attention);
  else if (auto gradients = dyn_cast<kernel::AttentionGradOp>(work))
    emitAttentionGrad(b, gradients);
  else if (auto matmul = dyn_cast<kernel::QuantizedMatmulOp>(work))
    emitQuantizedMatmul(b, kernel, matmul);
  else if (auto fft = dyn_cast<kernel::FftOp>(work))
    emitFft(b, kernel, fft);
  else if (auto twister = dyn_cast<kernel::MersenneTwisterOp>(work))
    emitMersenneTwister(b, twister);
  else if (auto factorization = dyn_cast<kernel::FactorizeOp>(work))
    emitFactorize(b, factorization);
  else if (auto solve = dyn_cast<kernel::TriangularSolveOp>(work))
    emitTriangularSolve(b, solve);
  else
    emitSerialLoop(b, cast<kernel::SerialOp>(work));
  work->erase();
  for (auto view :
       llvm::make_early_inc_range(kernel.function.getOps<kernel::ViewOp>()))
    view.erase();
}

namespace {
struct CPUSchedulePass : impl::CPUSchedulePassBase<CPUSchedulePass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    llvm::Expected<Machine> machine = Machine::get(cpu, instructions, triple);
    if (!machine) {
      emitError(module.getLoc(), toString(machine.takeError()));
      return signalPassFailure();
    }
    if (failed(requireOutlined(*this, module)))
      return signalPassFailure();
    DenseMap<StringRef, SmallVector<kernel::LaunchOp>> calls;
    module.walk([&](kernel::LaunchOp call) {
      calls[call.getCallee()].push_back(call);
    });
    Emitter b(module, *machine);
    for (auto kernel : llvm::to_vector(module.getOps<kernel::FuncOp>())) {
      if (kernel.getDevice() || kernel.isScheduled())
        continue;
      Operation *work = &*llvm::find_if(kernel.front(), kernel::isWork);
      LaunchedKernel launched{kernel, calls[kernel.getSymName()]};
      unsigned given = kernel.getNumArguments();
      if (isa<kernel::StageOp>(work))
        KernelScheduler(b, launched).run();
      else
        scheduleWork(b, launched, work);
      if (kernel.getNumArguments() != given)
        launched.eraseUnusedBuffers();
    }
  }
};
} // namespace

} // namespace tenon
