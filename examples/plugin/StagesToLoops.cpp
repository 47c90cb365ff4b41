#include "StagesToLoops.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tenon/Codegen/LoopBuilder.h"
#include "tenon/Codegen/Stage.h"

using namespace mlir;
using namespace tenon;

static void store(LoopBuilder &b, const Stage &stage, ArrayRef<Index> point,
                  ValueRange values) {
  for (auto [output, value] : llvm::zip_equal(stage.outputs, values))
    memref::StoreOp::create(b, value, output.buffer,
                            output.locate(point).get(b));
}

/// Runs the stage's body at `point`, and stores what it yields.
static void emitPoint(LoopBuilder &b, const Stage &stage,
                      ArrayRef<Index> point) {
  auto read = [&](const View &view) -> Value {
    Value position = view.locate(point).get(b);
    return view.buffer ? memref::LoadOp::create(b, view.buffer, position)
                       : position;
  };
  Values values = inlineBlock(
      b, *stage.body,
      llvm::map_to_vector(llvm::concat<const View>(stage.inputs, stage.indices),
                          read));
  // The accumulators of a reduction live in its outputs.
  if (stage.combiner) {
    llvm::append_range(values, llvm::map_range(stage.outputs, read));
    values = inlineBlock(b, *stage.combiner, values);
  }
  store(b, stage, point, values);
}

static void emitStage(kernel::StageOp op) {
  LoopBuilder b(op.getLoc(), op);
  Stage stage = Stage::read(b, op);
  if (stage.combiner)
    b.loops(stage.getParallelSizes(), [&](Indices point) {
      point.resize(stage.sizes.size());
      Values identities;
      for (TypedAttr identity : stage.identities)
        identities.push_back(arith::ConstantOp::create(b, identity));
      store(b, stage, point, identities);
    });
  b.loops(stage.sizes,
          [&](const Indices &point) { emitPoint(b, stage, point); });
  op.erase();
}

namespace {
struct StagesToLoopsPass
    : PassWrapper<StagesToLoopsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(StagesToLoopsPass)

  StringRef getArgument() const override { return "plugin-stages-to-loops"; }
  StringRef getDescription() const override {
    return "Schedules each stage as scalar loops";
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<scf::SCFDialect>();
  }

  void runOnOperation() override {
    for (auto function : getOperation().getOps<kernel::FuncOp>()) {
      for (auto stage : llvm::to_vector(function.getOps<kernel::StageOp>()))
        emitStage(stage);
      auto b = OpBuilder::atBlockEnd(&function.front());
      for (Operation &op : llvm::make_early_inc_range(function.front())) {
        if (isa<kernel::ViewOp, kernel::IndexOp>(op))
          op.erase();
        // This schedule keeps a local buffer whole.
        else if (isa<kernel::BufferOp>(op))
          memref::DeallocOp::create(b, op.getLoc(), op.getResult(0));
      }
    }
  }
};
} // namespace

std::unique_ptr<Pass> createStagesToLoopsPass() {
  return std::make_unique<StagesToLoopsPass>();
}
