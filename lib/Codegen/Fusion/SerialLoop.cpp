#include "SerialLoop.h"

#include "StageWriter.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "tenon/Codegen/Stage.h"
#include "tenon/Dialect/Dialect.h"

using namespace mlir;

namespace tenon::fusion {

/// Whether each version of a carried tensor is read only until the one op that
/// makes the next, and the last is yielded in its own place.
static bool isUpdatedInPlace(BlockArgument carried,
                             DenseSet<Operation *> &updates) {
  Block *body = carried.getOwner();
  Value version = carried;
  while (true) {
    auto writes =
        llvm::make_filter_range(version.getUses(), [](OpOperand &use) {
          return !isa<tensor::ExtractOp>(use.getOwner());
        });
    if (!llvm::hasSingleElement(writes))
      return false;
    OpOperand &write = *writes.begin();
    Operation *update = write.getOwner();
    if (update->getBlock() != body ||
        !llvm::all_of(version.getUsers(), [&](Operation *user) {
          return user == update ||
                 body->findAncestorOpInBlock(*user)->isBeforeInBlock(update);
        }))
      return false;
    updates.insert(update);
    if (isa<scf::YieldOp>(update))
      return write.getOperandNumber() + 1 == carried.getArgNumber();
    if (auto inner = dyn_cast<scf::ForOp>(update)) {
      if (!isUpdatedInPlace(inner.getTiedLoopRegionIterArg(&write), updates))
        return false;
      version = inner.getTiedLoopResult(&write);
    } else if (isa<tensor::InsertOp>(update)) {
      version = update->getResult(0);
    } else {
      return false;
    }
  }
}

bool isSerialLoop(Operation *op) {
  auto loop = dyn_cast<scf::ForOp>(op);
  if (!loop || loop.getNumResults() == 0)
    return false;
  DenseSet<Operation *> updates;
  for (auto [carried, result] :
       llvm::zip(loop.getRegionIterArgs(), loop.getResults()))
    if (isShaped(carried) ? !isUpdatedInPlace(carried, updates)
                          : !result.use_empty())
      return false;
  return !updates.empty() &&
         !loop.getBody()
              ->walk([&](Operation *inner) {
                bool isScalar = llvm::none_of(inner->getOperands(), isShaped) &&
                                llvm::none_of(inner->getResults(), isShaped) &&
                                !isa<CallOpInterface>(inner) &&
                                inner->getNumSuccessors() == 0;
                bool isOwn =
                    updates.contains(inner) &&
                    llvm::all_of(inner->getOperands(), [&](Value operand) {
                      return !isShaped(operand) ||
                             operand.getParentBlock() == inner->getBlock();
                    });
                return isScalar || isOwn || isa<tensor::ExtractOp>(inner)
                           ? WalkResult::advance()
                           : WalkResult::interrupt();
              })
              .wasInterrupted();
}

namespace {
/// Clones ops on scalars, and turns those on tensors into loads and stores.
struct SerialWriter {
  void cloneLoop(scf::ForOp loop);
  void cloneOp(Operation &op);
  Indices getIndices(ValueRange indices);

  KernelBuilder &b;
  /// All versions of a carried tensor share one view.
  DenseMap<Value, const Expr *> tensors;
  IRMapping scalars;
};
} // namespace

Indices SerialWriter::getIndices(ValueRange indices) {
  return llvm::map_to_vector<4>(indices, [&](Value index) {
    return Index(b, scalars.lookupOrDefault(index));
  });
}

/// The caller has given the loop's results their views.
void SerialWriter::cloneLoop(scf::ForOp loop) {
  auto lookup = [&](Value value) { return scalars.lookupOrDefault(value); };
  auto getScalars = [&](ValueRange values) {
    return llvm::map_to_vector(
        llvm::make_filter_range(values, std::not_fn(isShaped)), lookup);
  };
  auto clone = scf::ForOp::create(
      b, lookup(loop.getLowerBound()), lookup(loop.getUpperBound()),
      lookup(loop.getStep()), getScalars(loop.getInitArgs()),
      [](OpBuilder &, Location, Value, ValueRange) {}, loop.getUnsignedCmp());
  for (StringRef mark : {kIndependentAttr, kUnorderedAttr})
    if (loop->hasAttr(mark))
      clone->setAttr(mark, b.getUnitAttr());
  scalars.map(loop.getInductionVar(), clone.getInductionVar());
  unsigned next = 0;
  for (auto [carried, result] :
       llvm::zip(loop.getRegionIterArgs(), loop.getResults())) {
    if (isShaped(carried)) {
      tensors[carried] = tensors.lookup(result);
    } else {
      scalars.map(Value(carried), clone.getRegionIterArg(next));
      scalars.map(Value(result), clone.getResult(next++));
    }
  }
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(clone.getBody());
  for (Operation &op : loop.getBody()->without_terminator())
    cloneOp(op);
  scf::YieldOp::create(b, getScalars(loop.getYieldedValues()));
}

void SerialWriter::cloneOp(Operation &op) {
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    for (auto [start, result] :
         llvm::zip(loop.getInitArgs(), loop.getResults()))
      tensors[result] = tensors.lookup(start);
    cloneLoop(loop);
  } else if (auto insert = dyn_cast<tensor::InsertOp>(op)) {
    const Access &view = tensors[insert.getDest()]->access;
    Index position = b.locate(view, getIndices(insert.getIndices()));
    memref::StoreOp::create(b, scalars.lookupOrDefault(insert.getScalar()),
                            view.buffer, position.get(b));
    tensors[insert] = tensors.lookup(insert.getDest());
  } else if (auto extract = dyn_cast<tensor::ExtractOp>(op)) {
    // Another block's tensor may be a memref by now.
    scalars.map(extract.getResult(),
                writeElement(b, tensors[op.getOperand(0)],
                             getIndices(extract.getIndices())));
  } else {
    Operation *clone = b.cloneWithoutRegions(op, scalars);
    OpBuilder::InsertionGuard guard(b);
    for (auto [from, to] : llvm::zip(op.getRegions(), clone->getRegions())) {
      for (Block &block : from) {
        auto locs =
            llvm::map_to_vector(block.getArguments(), [](BlockArgument each) {
              return each.getLoc();
            });
        Block *copy =
            b.createBlock(&to, to.end(), block.getArgumentTypes(), locs);
        scalars.map(block.getArguments(), copy->getArguments());
        for (Operation &inner : block)
          cloneOp(inner);
      }
    }
  }
}

void writeSerialLoop(KernelBuilder &b, scf::ForOp loop,
                     DenseMap<Value, const Expr *> tensors) {
  b.createBlock(&kernel::SerialOp::create(b).getRegion());
  SerialWriter{b, std::move(tensors)}.cloneLoop(loop);
}

} // namespace tenon::fusion
