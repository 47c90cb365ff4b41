// Scans and scatters: loops that carry tensors and update single elements.

#include "Outliner.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "tenon/Codegen/Kernel.h"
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
                                !isa<CallOpInterface>(inner);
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

static void cloneBody(ImplicitLocOpBuilder &b, Block &body, IRMapping &mapping);

/// The caller has mapped the loop's initial tensors to memrefs.
static void cloneLoop(ImplicitLocOpBuilder &b, scf::ForOp loop,
                      ValueRange initial, IRMapping &mapping) {
  auto scalars = llvm::filter_to_vector(initial, std::not_fn(isShaped));
  auto clone = scf::ForOp::create(
      b, mapping.lookup(loop.getLowerBound()),
      mapping.lookup(loop.getUpperBound()), mapping.lookup(loop.getStep()),
      scalars, [](OpBuilder &, Location, Value, ValueRange) {},
      loop.getUnsignedCmp());
  for (StringRef freedom : {kIndependentAttr, kUnorderedAttr})
    if (loop->hasAttr(freedom))
      clone->setAttr(freedom, b.getUnitAttr());
  mapping.map(loop.getInductionVar(), clone.getInductionVar());
  unsigned next = 0;
  for (auto [start, carried, result] :
       llvm::zip(initial, loop.getRegionIterArgs(), loop.getResults())) {
    mapping.map(Value(carried),
                isShaped(start) ? start : clone.getRegionIterArg(next));
    mapping.map(Value(result),
                isShaped(start) ? start : clone.getResult(next++));
  }
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(clone.getBody());
  cloneBody(b, *loop.getBody(), mapping);
}

static void cloneBody(ImplicitLocOpBuilder &b, Block &body,
                      IRMapping &mapping) {
  auto lookup = [&](ValueRange values) {
    return llvm::map_to_vector(
        values, [&](Value value) { return mapping.lookup(value); });
  };
  for (Operation &op : body) {
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      cloneLoop(b, loop, lookup(loop.getInitArgs()), mapping);
    } else if (auto insert = dyn_cast<tensor::InsertOp>(op)) {
      Value target = mapping.lookup(insert.getDest());
      memref::StoreOp::create(b, mapping.lookup(insert.getScalar()), target,
                              lookup(insert.getIndices()));
      mapping.map(insert.getResult(), target);
    } else if (isa<scf::YieldOp>(op)) {
      scf::YieldOp::create(b, llvm::filter_to_vector(lookup(op.getOperands()),
                                                     std::not_fn(isShaped)));
    } else {
      b.clone(op, mapping);
    }
  }
}

void cloneSerialLoop(ImplicitLocOpBuilder &b, Operation *op,
                     IRMapping &captured, ValueRange outputs) {
  auto loop = cast<scf::ForOp>(op);
  auto output = outputs.begin();
  auto initial = llvm::map_to_vector(loop.getInitArgs(), [&](Value start) {
    return isShaped(start) ? *output++ : captured.lookup(start);
  });
  cloneLoop(b, loop, initial, captured);
  IRRewriter rewriter(b.getContext());
  b.getInsertionBlock()->walk([&](tensor::ExtractOp extract) {
    rewriter.setInsertionPoint(extract);
    rewriter.replaceOpWithNewOp<memref::LoadOp>(extract, extract->getOperand(0),
                                                extract.getIndices());
  });
}

} // namespace tenon::fusion
