// Fusion computes a mutated argument's new value in a buffer of its own, and
// copies that to the argument after `kernel.await_checks`. This pass lets the
// kernels write the argument itself, and moves them after that op.

#include "KernelBuilder.h"
#include "PassInput.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tenon/Dialect/Ops.h"
#include "tenon/Support/Diagnostics.h"

using namespace mlir;
using namespace tenon::fusion;

namespace tenon {

#define GEN_PASS_DEF_UPDATEINPLACEPASS
#include "tenon/Codegen/Passes.h.inc"

namespace {
class InPlaceUpdater {
public:
  explicit InPlaceUpdater(kernel::AwaitChecksOp barrier);
  void run();

private:
  void findEarlyOps();
  /// Says why the buffer that `writeBack` copies cannot be the argument itself.
  std::optional<StringRef> findObstacle(kernel::StageOp writeBack) const;
  void delayAfterBarrier(Operation *first);

  kernel::AwaitChecksOp barrier;
  /// The ops before the barrier, in order.
  SmallVector<Operation *> ops;
  /// For each root buffer: the kernels among those that write it, and that read
  /// it.
  DenseMap<Value, SmallVector<kernel::RegionOp, 2>> writers, readers;
  /// The ops that can fail, and all that they depend on.
  DenseSet<Operation *> early;
};
} // namespace

InPlaceUpdater::InPlaceUpdater(kernel::AwaitChecksOp barrier)
    : barrier(barrier) {
  for (Operation &op :
       llvm::make_range(barrier->getBlock()->begin(), barrier->getIterator())) {
    ops.push_back(&op);
    auto kernel = dyn_cast<kernel::RegionOp>(op);
    if (!kernel)
      continue;
    kernel::BufferUses uses = kernel::getBufferUses(kernel);
    for (Value buffer : uses.writes)
      writers[buffer].push_back(kernel);
    for (Value buffer : uses.reads)
      readers[buffer].push_back(kernel);
  }
  findEarlyOps();
}

static bool canFail(Operation *op) {
  if (isa<kernel::RegionOp>(op))
    return op->walk([](CheckOp) { return WalkResult::interrupt(); })
        .wasInterrupted();
  return !isa<kernel::BufferOp, memref::LoadOp>(op) && !isMemoryEffectFree(op);
}

void InPlaceUpdater::findEarlyOps() {
  DenseSet<Value> used, overwritten;
  for (Operation *op : llvm::reverse(ops)) {
    auto isIn = [](auto &&values, const DenseSet<Value> &set) {
      return llvm::any_of(values,
                          [&](Value value) { return set.contains(value); });
    };
    kernel::BufferUses uses = kernel::getBufferUses(op);
    if (!canFail(op) && !isIn(op->getResults(), used) &&
        !isIn(uses.writes, used) && !isIn(uses.reads, overwritten))
      continue;
    early.insert(op);
    overwritten.insert_range(uses.writes);
    llvm::SetVector<Value> operands(llvm::from_range, op->getOperands());
    getUsedValuesDefinedAbove(op->getRegions(), operands);
    for (Value operand : operands)
      used.insert_range(std::array{operand, kernel::getRootBuffer(operand)});
  }
}

/// The stage of `kernel`, if it only copies elements of the root buffer
/// `source` to the same positions of another buffer.
static kernel::StageOp matchPlainCopy(kernel::RegionOp kernel, Value source) {
  kernel::StageOp stage = getOnlyStage(kernel);
  if (!stage || !stage.isCopy())
    return {};
  kernel::ViewOp input = stage.getInputViews().front();
  return kernel::getRootBuffer(input.getBuffer()) == source &&
                 kernel::stepTogether(input, stage.getOutputView())
             ? stage
             : nullptr;
}

/// Whether `kernel` reads each element of `argument` only at the point where it
/// then writes that element of `buffer`.
static bool readsOnlyWhatItReplaces(kernel::RegionOp kernel, Value argument,
                                    Value buffer) {
  kernel::StageOp writer;
  for (auto stage : kernel.getOps<kernel::StageOp>())
    if (kernel::getBufferUses(stage).writes.contains(buffer))
      writer = stage;
  auto isPointwise = [&](kernel::StageOp stage) {
    return !stage.isReduction() &&
           stage.getParallelCount() == kernel.getShared();
  };
  // Several threads may compute one point of a stage that has fewer loops than
  // its neighbours. Only one stores it, and the others might then read that.
  if (!writer || (writer->getNextNode() &&
                  !llvm::all_of(kernel.getOps<kernel::StageOp>(), isPointwise)))
    return false;
  return llvm::all_of(
      kernel.getOps<kernel::StageOp>(), [&](kernel::StageOp stage) {
        if (!kernel::getBufferUses(stage).reads.contains(argument))
          return true;
        bool isInOrder = stage == writer
                             ? !writer.isReduction()
                             : stage->isBeforeInBlock(writer) &&
                                   isPointwise(stage) && isPointwise(writer);
        auto isArgument = [&](Value each) {
          return kernel::getRootBuffer(each) == argument;
        };
        return isInOrder &&
               llvm::none_of(stage.getBody()->getOps<memref::LoadOp>(),
                             [&](memref::LoadOp load) {
                               return isArgument(load.getMemRef());
                             }) &&
               llvm::all_of(stage.getInputViews(), [&](kernel::ViewOp input) {
                 return !isArgument(input.getBuffer()) ||
                        kernel::stepTogether(input, writer.getOutputView());
               });
      });
}

/// Whether the kernels of `block` are all that reach the elements of `memref`.
static bool isOnlyInKernels(Value memref, Block *block) {
  return llvm::all_of(memref.getUsers(), [&](Operation *user) {
    if (isa<memref::ReinterpretCastOp>(user))
      return isOnlyInKernels(user->getResult(0), block);
    if (auto metadata = dyn_cast<memref::ExtractStridedMetadataOp>(user))
      return metadata.getBaseBuffer().use_empty();
    auto kernel = user->getParentOfType<kernel::RegionOp>();
    return isa<memref::DimOp>(user) || (kernel && kernel->getBlock() == block);
  });
}

std::optional<StringRef>
InPlaceUpdater::findObstacle(kernel::StageOp writeBack) const {
  Value buffer = writeBack.getInputViews().front().getBuffer();
  Value argument = kernel::getRootBuffer(writeBack.getOutputView().getBuffer());
  auto allocation = buffer.getDefiningOp<kernel::BufferOp>();
  Block *block = writeBack->getParentOp()->getBlock();
  if (!allocation || allocation.getFrozen() ||
      !isOnlyInKernels(buffer, block) || !isOnlyInKernels(argument, block))
    return "its old or its new value is also used by control flow, a call or "
           "the host";
  if (!matchPlainCopy(cast<kernel::RegionOp>(writeBack->getParentOp()), buffer))
    return "its new value is computed in another layout than it has";

  SmallVector<kernel::RegionOp, 2> updates = writers.lookup(buffer);
  if (!updates.empty() && matchPlainCopy(updates.front(), argument))
    updates.erase(updates.begin());
  if (updates.empty())
    return std::nullopt;
  if (llvm::any_of(updates, [&](kernel::RegionOp update) {
        return early.contains(update);
      }))
    return "a run-time check could fail once it has been written";
  kernel::RegionOp first = updates.front();
  for (kernel::RegionOp reader : readers.lookup(argument))
    if (!early.contains(reader) && !reader->isBeforeInBlock(first) &&
        !(reader == first && readsOnlyWhatItReplaces(first, argument, buffer)))
      return "its old value is read again once the update has begun";
  return std::nullopt;
}

/// Moves `first`, and each later op that is not early, to just after the
/// barrier.
void InPlaceUpdater::delayAfterBarrier(Operation *first) {
  Operation *end = barrier->getNextNode();
  for (Operation *op : llvm::make_range(llvm::find(ops, first), ops.end()))
    if (!early.contains(op))
      op->moveBefore(end);
}

void InPlaceUpdater::run() {
  SmallVector<kernel::StageOp> accepted;
  Operation *first = barrier;
  for (Operation *op = barrier; op; op = op->getNextNode()) {
    auto kernel = dyn_cast<kernel::RegionOp>(op);
    kernel::StageOp stage = kernel ? getOnlyStage(kernel) : nullptr;
    if (!stage || !stage.isCopy() ||
        !isa<BlockArgument>(
            kernel::getRootBuffer(stage.getOutputView().getBuffer())))
      continue;
    SmallVector<kernel::RegionOp, 2> updates =
        writers.lookup(stage.getInputViews().front().getBuffer());
    if (updates.empty())
      continue;
    if (std::optional<StringRef> obstacle = findObstacle(stage)) {
      remarkMissed(updates.back().getLoc(), kInPlaceRemark, "NotInPlace",
                   *obstacle);
      continue;
    }
    accepted.push_back(stage);
    if (updates.front()->isBeforeInBlock(first))
      first = updates.front();
  }
  delayAfterBarrier(first);

  for (kernel::StageOp writeBack : accepted) {
    Value buffer = writeBack.getInputViews().front().getBuffer();
    Value target = writeBack.getOutputView().getBuffer();
    kernel::RegionOp initial = writers[buffer].front();
    if (matchPlainCopy(initial, kernel::getRootBuffer(target)))
      initial.erase();
    writeBack->getParentOp()->erase();
    buffer.replaceAllUsesWith(target);
    buffer.getDefiningOp()->erase();
  }
}

namespace {
struct UpdateInPlacePass : impl::UpdateInPlacePassBase<UpdateInPlacePass> {
  void runOnOperation() override {
    if (failed(requireFused(*this, getOperation())))
      return signalPassFailure();
    for (Block *block : findKernelBlocks(getOperation())) {
      auto barriers = block->getOps<kernel::AwaitChecksOp>();
      if (llvm::hasSingleElement(barriers))
        InPlaceUpdater(*barriers.begin()).run();
    }
  }
};
} // namespace

} // namespace tenon
