// Offers each stage to the kernels that produce its inputs, and keeps the
// kernels in an order that their dependences allow.

#include "JoinRule.h"
#include "KernelBuilder.h"
#include "PassInput.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tenon/Support/Diagnostics.h"

#include <deque>

using namespace mlir;
using namespace tenon::fusion;

namespace tenon {

#define GEN_PASS_DEF_JOINKERNELSPASS
#include "tenon/Codegen/Passes.h.inc"

namespace {
struct PendingKernel {
  /// The ops that it replaces. The first has its attributes.
  SmallVector<kernel::RegionOp, 2> members;
  /// Empty for a kernel that nothing can join.
  StageGroup group;
  /// Kernels run in this order.
  size_t position;
  /// Another kernel must run after this one.
  bool hasSuccessor = false;
};

/// Works on one run of kernels at a time: those between two ops of the host
/// that have effects or use a buffer.
class Joiner {
public:
  LogicalResult run(Block &block);

private:
  LogicalResult add(kernel::RegionOp op, const kernel::BufferUses &uses);
  Refusal checkReads(const Nest &nest, const Nest &writer,
                     const Access &output);
  Refusal checkReads(const Nest &nest, const StageGroup &producer);
  void endRun(Operation *before);

  SizeTable sizes;
  std::deque<PendingKernel> pending;
  size_t nextPosition = 0;
  DenseMap<Value, SmallVector<PendingKernel *, 1>> writers;
  DenseSet<Value> read, unplaced;
  SmallVector<kernel::RegionOp> replaced;
};
} // namespace

/// What `tryJoin` requires of the way that `nest` reads an output of `writer`.
Refusal Joiner::checkReads(const Nest &nest, const Nest &writer,
                           const Access &output) {
  Value root = kernel::getRootBuffer(output.buffer);
  for (auto load : kernel::StageOp(nest.op).getBody()->getOps<memref::LoadOp>())
    if (kernel::getRootBuffer(load.getMemRef()) == root)
      return "it gathers from its producer's result";
  for (const Access &input : nest.inputs) {
    if (kernel::getRootBuffer(input.buffer) != root)
      continue;
    if (kernel::StageOp(writer.op).getPartial())
      return "it combines the parts of a reduction that was split over the "
             "threads";
    if (input.buffer != output.buffer || writers[root].size() != 1 ||
        !writer.fillsBuffer(output, sizes))
      return "its input is written in several parts";
  }
  return std::nullopt;
}

Refusal Joiner::checkReads(const Nest &nest, const StageGroup &producer) {
  for (const Nest &writer : producer.nests)
    for (const Access &output : writer.outputs)
      if (Refusal refusal = checkReads(nest, writer, output))
        return refusal;
  return std::nullopt;
}

LogicalResult Joiner::add(kernel::RegionOp op, const kernel::BufferUses &uses) {
  llvm::SetVector<PendingKernel *> earlierWriters;
  for (Value buffer : uses.writes)
    earlierWriters.insert_range(writers[buffer]);
  llvm::SetVector<PendingKernel *> producers = earlierWriters;
  for (Value buffer : uses.reads)
    producers.insert_range(writers[buffer]);

  StageGroup own;
  SmallVector<PendingKernel *> candidates;
  if (kernel::StageOp stage = getOnlyStage(op)) {
    own = {{Nest::read(sizes, stage)}, stage.getParallelCount()};
    candidates =
        llvm::filter_to_vector(producers, [&](PendingKernel *producer) {
          kernel::RegionOp first = producer->members.front();
          return !producer->group.nests.empty() &&
                 !earlierWriters.contains(producer) &&
                 first.getFrozen() == op.getFrozen() &&
                 first.getDeviceAttr() == op.getDeviceAttr();
        });
  }
  // The more a producer does, the more there is to gain in its cache.
  llvm::stable_sort(candidates, [](PendingKernel *lhs, PendingKernel *rhs) {
    return product(lhs->group.nests.front().sizes).estimate() >
           product(rhs->group.nests.front().sizes).estimate();
  });
  const CostModel *costs = findCostModel(op, op.getDeviceAttr());
  if (!costs)
    return failure();

  PendingKernel *host = nullptr;
  Refusal firstRefusal;
  for (PendingKernel *candidate : candidates) {
    bool isLast = llvm::all_of(producers, [&](PendingKernel *producer) {
      return producer->position <= candidate->position;
    });
    Refusal refusal = checkReads(own.nests.front(), candidate->group);
    if (!refusal && !isLast && candidate->hasSuccessor)
      refusal = "another kernel must run between its producer and it";
    if (!refusal)
      refusal = tryJoin(candidate->group, own.nests.front(), *costs);
    if (!refusal) {
      host = candidate;
      host->members.push_back(op);
      host->position = isLast ? host->position : nextPosition++;
      break;
    }
    firstRefusal = firstRefusal ? firstRefusal : refusal;
  }
  if (!host) {
    if (firstRefusal)
      remarkMissed(own.nests.front().op.getLoc(), kFusionRemark, "NotFused",
                   *firstRefusal);
    host = &pending.emplace_back(
        PendingKernel{{op}, std::move(own), nextPosition++});
  }
  for (PendingKernel *producer : producers)
    producer->hasSuccessor = producer->hasSuccessor || producer != host;
  for (Value buffer : uses.writes)
    writers[buffer].push_back(host);
  read.insert_range(uses.reads);
  return success();
}

/// Puts the run's kernels before `before`, and each buffer before its first
/// use.
void Joiner::endRun(Operation *before) {
  llvm::sort(pending, [](const PendingKernel &lhs, const PendingKernel &rhs) {
    return lhs.position < rhs.position;
  });
  for (PendingKernel &each : pending) {
    kernel::RegionOp op = each.members.front();
    op->moveBefore(before);
    if (each.members.size() > 1) {
      ImplicitLocOpBuilder host(op.getLoc(), before);
      KernelBuilder b(host, sizes, op.getDeviceAttr(), each.group.sharedCount);
      for (const Nest &nest : each.group.nests)
        b.addStage(nest);
      b.getKernel().setFrozen(op.getFrozen());
      op = b.getKernel();
      replaced.append(each.members);
    }
    kernel::BufferUses uses = kernel::getBufferUses(op);
    for (Value buffer : llvm::concat<const Value>(uses.writes, uses.reads))
      if (unplaced.erase(buffer))
        buffer.getDefiningOp()->moveBefore(op);
  }
  pending.clear();
  writers.clear();
  read.clear();
  unplaced.clear();
}

LogicalResult Joiner::run(Block &block) {
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    if (auto kernel = dyn_cast<kernel::RegionOp>(op)) {
      kernel::BufferUses uses = kernel::getBufferUses(kernel);
      // Within a run, no kernel overwrites what an earlier one has read.
      if (llvm::any_of(uses.writes,
                       [&](Value buffer) { return read.contains(buffer); }))
        endRun(op);
      if (failed(add(kernel, uses)))
        return failure();
    } else if (isa<kernel::BufferOp>(op)) {
      unplaced.insert(op->getResult(0));
    } else if (op == &block.back() || op->getNumRegions() > 0 ||
               !isMemoryEffectFree(op) ||
               llvm::any_of(op->getOperands(), [&](Value each) {
                 return unplaced.contains(each);
               })) {
      endRun(op);
    }
  }
  for (kernel::RegionOp kernel : replaced)
    kernel.erase();
  return success();
}

namespace {
struct JoinKernelsPass : impl::JoinKernelsPassBase<JoinKernelsPass> {
  void runOnOperation() override {
    if (failed(requireFused(*this, getOperation())))
      return signalPassFailure();
    for (Block *block : findKernelBlocks(getOperation()))
      if (failed(Joiner().run(*block)))
        return signalPassFailure();
  }
};
} // namespace

} // namespace tenon
