#include "Slices.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "tenon/Dialect/Dialect.h"
#include "tenon/Support/Term.h"
#include "tenon/Target/IREE/Dialects.h"
#include "tenon/Target/IREE/Passes.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_IREEHOISTCHECKSPASS
#include "tenon/Target/IREE/Passes.h.inc"

/// Whether `condition` holds at every point of `op`.
static Value holdsEverywhere(ImplicitLocOpBuilder &b, linalg::LinalgOp op,
                             Value condition) {
  Term zero = makeConstant(b, b.getI32Type(), 0);
  Value start =
      linalg::FillOp::create(b, Value(zero),
                             Value(tensor::EmptyOp::create(
                                 b, ArrayRef<int64_t>(), b.getI32Type())))
          .getResult(0);
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps.push_back(AffineMap::get(op.getNumLoops(), 0, b.getContext()));
  SmallVector<utils::IteratorType> iterators(op.getNumLoops(),
                                             utils::IteratorType::reduction);
  // The op's outputs are inputs here, since they may be all that gives a loop
  // its size.
  auto failures = linalg::GenericOp::create(
      b, start.getType(), op->getOperands(), start, maps, iterators,
      [&](OpBuilder &inner, Location loc, ValueRange elements) {
        ImplicitLocOpBuilder body(loc, inner);
        IRMapping mapping;
        mapping.map(op.getBlock()->getArguments(), elements.drop_back());
        Term holds(body, iree::recompute(body, condition, op, mapping)),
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

/// Moves the check, and what it needs, ahead of the other parts of its op.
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
      cf::AssertOp::create(b, holdsEverywhere(b, op, check.getArg()),
                           check.getMsg());
      check.erase();
    });
  }
};
} // namespace

} // namespace tenon
