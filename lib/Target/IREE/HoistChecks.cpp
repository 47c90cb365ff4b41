#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "tenon/Dialect/Dialect.h"
#include "tenon/Support/Recompute.h"
#include "tenon/Support/Term.h"
#include "tenon/Target/IREE/Dialects.h"
#include "tenon/Target/IREE/Passes.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_IREEHOISTCHECKSPASS
#include "tenon/Target/IREE/Passes.h.inc"

/// The operands whose elements `value` is computed from. If it needs a loop's
/// index, that is all of them, since any may be what gives the loop its size.
static void findOperands(linalg::LinalgOp op, Value value,
                         llvm::SetVector<OpOperand *> &operands,
                         DenseSet<Value> &seen) {
  if (value.getParentBlock() != op.getBlock() || !seen.insert(value).second)
    return;
  if (auto element = dyn_cast<BlockArgument>(value))
    operands.insert(op.getMatchingOpOperand(element));
  else if (value.getDefiningOp<linalg::IndexOp>())
    operands.insert_range(llvm::make_pointer_range(op->getOpOperands()));
  else
    for (Value operand : value.getDefiningOp()->getOperands())
      findOperands(op, operand, operands, seen);
}

/// Whether `condition` holds at every point of `op`.
static Value holdsEverywhere(ImplicitLocOpBuilder &b, linalg::LinalgOp op,
                             Value condition) {
  llvm::SetVector<OpOperand *> operands;
  DenseSet<Value> seen;
  findOperands(op, condition, operands, seen);
  auto inputs = llvm::map_to_vector(
      operands, [](OpOperand *operand) { return operand->get(); });
  auto maps = llvm::map_to_vector(operands, [&](OpOperand *operand) {
    return op.getMatchingIndexingMap(operand);
  });
  maps.push_back(AffineMap::get(op.getNumLoops(), 0, b.getContext()));
  maps = compressUnusedDims(maps);
  SmallVector<utils::IteratorType> iterators(maps.back().getNumDims(),
                                             utils::IteratorType::reduction);

  Value zero = makeConstant(b, b.getI32Type(), 0);
  Value start =
      linalg::FillOp::create(b, zero,
                             Value(tensor::EmptyOp::create(
                                 b, ArrayRef<int64_t>(), b.getI32Type())))
          .getResult(0);
  auto failures = linalg::GenericOp::create(
      b, start.getType(), inputs, start, maps, iterators,
      [&](OpBuilder &inner, Location loc, ValueRange elements) {
        ImplicitLocOpBuilder body(loc, inner);
        IRMapping mapping;
        for (auto [operand, element] : llvm::zip(operands, elements))
          mapping.map(op.getMatchingBlockArgument(operand), element);
        Term holds(body, recompute(body, condition, op, mapping)),
            sofar(body, elements.back());
        linalg::YieldOp::create(body, Value(sofar.apply<arith::MaxSIOp>(
                                          holds.choose(0, sofar.like(1)))));
      });
  if (Attribute device = op->getDiscardableAttr(kDeviceAttr))
    failures->setDiscardableAttr(kDeviceAttr, device);
  return Term(b,
              tensor::ExtractOp::create(b, failures.getResult(0), ValueRange()))
      .eq(0);
}

/// Moves the check and its operands ahead of the other ops that came from the
/// same Tenon op.
static void advance(cf::AssertOp check) {
  DenseSet<Operation *> needed{check.getArg().getDefiningOp()};
  SmallVector<Operation *> moved{check};
  Operation *first = check;
  for (Operation *op = check->getPrevNode();
       op && op->getLoc() == check.getLoc() && isMemoryEffectFree(op);
       op = op->getPrevNode()) {
    if (needed.contains(op) && op->getNumRegions() > 0)
      break;
    if (!needed.contains(op)) {
      first = op;
      continue;
    }
    moved.push_back(op);
    for (Value operand : op->getOperands())
      needed.insert(operand.getDefiningOp());
  }
  for (Operation *op : llvm::reverse(moved))
    if (first->isBeforeInBlock(op))
      op->moveBefore(first);
}

namespace {
struct IREEHoistChecksPass
    : impl::IREEHoistChecksPassBase<IREEHoistChecksPass> {
  void runOnOperation() override {
    // IREE would make the function's signature of a cast, and check that first.
    getOperation().walk([](tensor::CastOp cast) {
      ImplicitLocOpBuilder b(cast.getLoc(), cast);
      if (!tensor::canFoldIntoConsumerOp(cast))
        cast.getSourceMutable().assign(
            iree::createBarrier(b, cast.getSource()));
    });
    getOperation().walk([](cf::AssertOp check) {
      auto op = dyn_cast<linalg::LinalgOp>(check->getParentOp());
      if (!op)
        return advance(check);
      ImplicitLocOpBuilder b(check.getLoc(), op);
      // The condition may need only some of the loops, and another be empty.
      Term passes(b, holdsEverywhere(b, op, check.getArg()));
      for (const Range &loop : op.createLoopRanges(b, b.getLoc()))
        passes = passes | Term(b, getValueOrCreateConstantIndexOp(b, b.getLoc(),
                                                                  loop.size))
                              .eq(0);
      b.clone(*check)->setOperand(0, passes);
      check.erase();
    });
  }
};
} // namespace

} // namespace tenon
