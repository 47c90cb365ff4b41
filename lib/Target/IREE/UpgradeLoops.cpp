// A module that was stored after `--tenon-to-linalg` has its scans and scatters
// as marked loops, which IREE cannot run. This gives them back their ops.

#include "Structured.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "tenon/Dialect/Dialect.h"
#include "tenon/Dialect/Structured/Ops.h"
#include "tenon/Support/Recompute.h"

using namespace mlir;

namespace tenon::iree {

namespace {
/// Loops from 0 in steps of 1, each of which holds the next.
class LoopNest {
public:
  explicit LoopNest(scf::ForOp outermost);
  /// Each returns what replaces the results of the nest, or nothing.
  SmallVector<Value> upgradeScatter();
  SmallVector<Value> upgradeScan();

private:
  Block &getBody() { return *loops.back().getBody(); }
  Value compute(Value value, IRMapping &mapping) {
    return recompute(b, value, loops.front(), mapping);
  }
  /// The tensor of the values that `value` takes in the loops.
  Value collect(Value value);
  /// The same for an index, as i64, after the checks that guard it.
  Value collectIndex(Value index);
  /// Fills `region` with `result`, as a function of `arguments`.
  void addCombiner(Region &region, ArrayRef<Value> arguments, Value result);

  ImplicitLocOpBuilder b;
  SmallVector<scf::ForOp> loops;
  /// The loops' indices, in the order of the dimensions of what is collected.
  SmallVector<Value> point;
  Indices sizes;
};
} // namespace

LoopNest::LoopNest(scf::ForOp outermost) : b(outermost.getLoc(), outermost) {
  for (scf::ForOp loop = outermost; loop;) {
    loops.push_back(loop);
    auto inner = loop.getOps<scf::ForOp>();
    loop = inner.empty() ? nullptr : *inner.begin();
  }
  for (scf::ForOp loop : loops) {
    IRMapping mapping;
    point.push_back(loop.getInductionVar());
    sizes.emplace_back(b,
                       recompute(b, loop.getUpperBound(), outermost, mapping));
  }
}

Value LoopNest::collect(Value value) {
  return tabulate(b, sizes, value.getType(), {}, [&](ValueRange at, Value) {
    IRMapping mapping;
    mapping.map(point, at);
    return compute(value, mapping);
  });
}

Value LoopNest::collectIndex(Value index) {
  return tabulate(b, sizes, b.getI64Type(), {},
                  [&](ValueRange at, Value) -> Value {
                    IRMapping mapping;
                    mapping.map(point, at);
                    for (cf::AssertOp check : getBody().getOps<cf::AssertOp>())
                      cf::AssertOp::create(b, compute(check.getArg(), mapping),
                                           check.getMsg());
                    return arith::IndexCastOp::create(b, b.getI64Type(),
                                                      compute(index, mapping));
                  });
}

void LoopNest::addCombiner(Region &region, ArrayRef<Value> arguments,
                           Value result) {
  OpBuilder::InsertionGuard guard(b);
  Block *body = b.createBlock(&region);
  IRMapping mapping;
  for (Value argument : arguments) {
    Value own = body->addArgument(result.getType(), b.getLoc());
    if (argument)
      mapping.map(argument, own);
  }
  structured::YieldOp::create(b, compute(result, mapping));
}

/// Each iteration inserts an element of some tensor, alone or combined with the
/// old one.
SmallVector<Value> LoopNest::upgradeScatter() {
  if (product(sizes).is(0))
    return loops.front().getInitArgs();
  SmallVector<Value> results;
  for (auto [start, last] :
       llvm::zip(loops.front().getInitArgs(),
                 getBody().getTerminator()->getOperands())) {
    auto insert = last.getDefiningOp<tensor::InsertOp>();
    if (!insert)
      return {};
    DenseSet<Operation *> seen;
    SmallVector<Value> fresh;
    Value old;
    // The search ends at the elements that are read.
    for (SmallVector<Value> work{insert.getScalar()}; !work.empty();) {
      Value value = work.pop_back_val();
      Operation *op = value.getDefiningOp();
      if (!op || op->getBlock() != &getBody() || !seen.insert(op).second)
        continue;
      if (!isa<tensor::ExtractOp>(op))
        llvm::append_range(work, op->getOperands());
      else if (op->getOperand(0) == insert.getDest())
        old = value;
      else
        fresh.push_back(value);
    }
    if (fresh.size() != 1 || fresh[0].getType() != insert.getScalar().getType())
      return {};

    SmallVector<Value> indices;
    SmallVector<AffineExpr> symbols;
    for (Value index : insert.getIndices()) {
      symbols.push_back(b.getAffineSymbolExpr(indices.size()));
      indices.push_back(collectIndex(index));
    }
    auto [known, dynamic] = decomposeMixedValues(foldAll(b, sizes));
    auto scatter = structured::ScatterOp::create(
        b, start.getType(), collect(fresh[0]), start, indices, dynamic, known,
        b.getMultiDimIdentityMap(sizes.size()),
        AffineMap::get(sizes.size(), symbols.size(), symbols, b.getContext()));
    addCombiner(scatter.getCombiner(), {old, fresh[0]}, insert.getScalar());
    results.push_back(scatter);
  }
  return results;
}

/// The innermost loop combines an accumulator with an element, and inserts a
/// function of that at the loops' indices.
SmallVector<Value> LoopNest::upgradeScan() {
  scf::ForOp inner = loops.back();
  if (loops.front().getNumResults() != 1 || inner.getNumResults() != 2)
    return {};
  auto insert = inner.getYieldedValues()[0].getDefiningOp<tensor::InsertOp>();
  Value before = inner.getRegionIterArg(1), after = inner.getYieldedValues()[1];
  Operation *combiner = after.getDefiningOp();
  TypedAttr identity;
  if (!matchPattern(inner.getInitArgs()[1], m_Constant(&identity)) || !insert ||
      !combiner || combiner->getNumOperands() != 2 ||
      combiner->getOperand(0) != before || !before.hasOneUse())
    return {};
  // A scan of one dimension has a loop of one iteration around it.
  Indices ordered;
  for (Value index : insert.getIndices()) {
    if (!llvm::is_contained(point, index))
      return {};
    ordered.push_back(sizes[llvm::find(point, index) - point.begin()]);
  }
  if (product(sizes).is(0))
    return loops.front().getInitArgs();
  point = insert.getIndices();
  sizes = ordered;

  Value elements = collect(combiner->getOperand(1));
  auto [known, dynamic] = decomposeMixedValues(foldAll(b, sizes));
  auto scan = structured::ScanOp::create(
      b, elements.getType(), elements, dynamic, known,
      llvm::find(point, inner.getInductionVar()) - point.begin(), identity);
  addCombiner(scan.getCombiner(), {before, combiner->getOperand(1)}, after);
  Value result = tabulate(b, sizes, insert.getScalar().getType(), scan,
                          [&](ValueRange at, Value accumulator) {
                            IRMapping mapping;
                            mapping.map(point, at);
                            mapping.map(after, accumulator);
                            return compute(insert.getScalar(), mapping);
                          });
  return {b.createOrFold<tensor::CastOp>(loops.front().getResult(0).getType(),
                                         result)};
}

void upgradeExpandedLoops(Operation *root) {
  root->walk<WalkOrder::PreOrder>([](scf::ForOp loop) {
    if (!loop->hasAttr(kUnorderedAttr) && !loop->hasAttr(kIndependentAttr))
      return WalkResult::advance();
    Operation *earlier = loop->getPrevNode();
    SmallVector<Value> results = loop->hasAttr(kUnorderedAttr)
                                     ? LoopNest(loop).upgradeScatter()
                                     : LoopNest(loop).upgradeScan();
    if (results.empty())
      return WalkResult::skip();
    if (Attribute device = loop->getDiscardableAttr(kDeviceAttr))
      for (Operation *op = loop->getPrevNode(); op != earlier;
           op = op->getPrevNode())
        if (op->getNumRegions() > 0)
          op->setDiscardableAttr(kDeviceAttr, device);
    loop->replaceAllUsesWith(results);
    loop.erase();
    return WalkResult::skip();
  });
}

} // namespace tenon::iree
