#include "Slices.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "tenon/Dialect/Dialect.h"
#include "tenon/Support/Index.h"
#include "tenon/Target/IREE/Dialects.h"
#include "tenon/Target/IREE/Passes.h"

using namespace mlir;
using namespace tenon::iree;

namespace tenon {

#define GEN_PASS_DEF_IREERAISELOOPSPASS
#include "tenon/Target/IREE/Passes.h.inc"

namespace {
/// Loops from 0 in steps of 1, each of which holds the next.
class Nest {
public:
  explicit Nest(scf::ForOp outermost);
  /// Each returns what replaces the results of the nest, or nothing.
  SmallVector<Value> raiseScatter();
  SmallVector<Value> raiseScan();

private:
  Block &getBody() { return *loops.back().getBody(); }
  /// The tensor of what `compute` gives at each point. It gets an element of
  /// `input`.
  Value tabulate(Type element, Value input,
                 function_ref<Value(IRMapping &, Value)> compute);
  Value tabulate(Value value);
  Value reshape(Value tensor, ArrayRef<Index> shape);
  Indices getSizes(Value tensor) {
    return toIndices(b, tensor::getMixedSizes(b, b.getLoc(), tensor));
  }
  /// Fills the region of `op` with `result`, as a function of `arguments`.
  void addCombiner(Operation *op, ValueRange arguments, Value result);

  ImplicitLocOpBuilder b;
  SmallVector<scf::ForOp> loops;
  /// The loops' indices, in the order of the dimensions of what is tabulated.
  SmallVector<Value> point;
  Indices sizes;
};
} // namespace

Nest::Nest(scf::ForOp outermost) : b(outermost.getLoc(), outermost) {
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

Value Nest::tabulate(Type element, Value input,
                     function_ref<Value(IRMapping &, Value)> compute) {
  Value empty = tensor::EmptyOp::create(b, foldAll(b, sizes), element);
  SmallVector<AffineMap> maps(input ? 2 : 1,
                              b.getMultiDimIdentityMap(sizes.size()));
  auto op = linalg::GenericOp::create(
      b, empty.getType(), input ? ValueRange(input) : ValueRange(), empty, maps,
      SmallVector(sizes.size(), utils::IteratorType::parallel));
  OpBuilder::InsertionGuard guard(b);
  auto types = llvm::map_to_vector(
      op->getOperands(), [](Value each) { return getElementTypeOrSelf(each); });
  Block *body = b.createBlock(&op.getRegion(), {}, types,
                              SmallVector<Location>(types.size(), b.getLoc()));
  IRMapping mapping;
  for (auto [dim, index] : llvm::enumerate(point))
    mapping.map(index, linalg::IndexOp::create(b, dim).getResult());
  linalg::YieldOp::create(b, compute(mapping, body->getArgument(0)));
  return op.getResult(0);
}

Value Nest::tabulate(Value value) {
  return tabulate(value.getType(), {}, [&](IRMapping &mapping, Value) {
    return recompute(b, value, loops.front(), mapping);
  });
}

Value Nest::reshape(Value tensor, ArrayRef<Index> shape) {
  auto type =
      RankedTensorType::get(decomposeMixedValues(foldAll(b, shape)).first,
                            getElementTypeOrSelf(tensor));
  Value list = tensor::FromElementsOp::create(
      b, RankedTensorType::get(int64_t(shape.size()), b.getIndexType()),
      getAll(b, shape));
  return tensor::ReshapeOp::create(b, type, tensor, list);
}

void Nest::addCombiner(Operation *op, ValueRange arguments, Value result) {
  OpBuilder::InsertionGuard guard(b);
  Block *body = b.createBlock(&op->getRegion(0));
  IRMapping mapping;
  for (Value argument : arguments) {
    Value own = body->addArgument(result.getType(), b.getLoc());
    if (argument)
      mapping.map(argument, own);
  }
  createForeign(b, "iree_linalg_ext.yield",
                recompute(b, result, loops.front(), mapping), {});
}

/// Each iteration inserts an element of some tensor, alone or combined with the
/// old one.
SmallVector<Value> Nest::raiseScatter() {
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

    Indices shape = getSizes(start);
    Value positions =
        tabulate(b.getI64Type(), {}, [&](IRMapping &mapping, Value) -> Value {
          for (cf::AssertOp check : getBody().getOps<cf::AssertOp>()) {
            Value holds = recompute(b, check.getArg(), loops.front(), mapping);
            b.clone(*check)->setOperand(0, holds);
          }
          Indices indices;
          for (Value index : insert.getIndices())
            indices.emplace_back(b,
                                 recompute(b, index, loops.front(), mapping));
          return arith::IndexCastOp::create(b, b.getI64Type(),
                                            linearize(indices, shape).get(b));
        });
    Index count = product(sizes);
    // Fused into the scatter, these would be put on its stack.
    Value updates = reshape(createBarrier(b, tabulate(fresh[0])), count),
          places = reshape(createBarrier(b, positions), count),
          flat = reshape(start, product(shape));
    Operation *scatter = createForeign(
        b, "iree_linalg_ext.scatter", {updates, places, flat}, flat.getType(),
        {{"dimension_map", b.getDenseI64ArrayAttr(0)},
         {"unique_indices", b.getBoolAttr(false)}},
        /*regions=*/1);
    addCombiner(scatter, {fresh[0], old}, insert.getScalar());
    results.push_back(b.createOrFold<tensor::CastOp>(
        start.getType(), reshape(scatter->getResult(0), shape)));
  }
  return results;
}

/// The innermost loop combines a running total with an element, and inserts a
/// function of that at the loops' indices.
SmallVector<Value> Nest::raiseScan() {
  scf::ForOp inner = loops.back();
  if (loops.front().getNumResults() != 1 || inner.getNumResults() != 2)
    return {};
  auto insert = inner.getYieldedValues()[0].getDefiningOp<tensor::InsertOp>();
  Value before = inner.getRegionIterArg(1), after = inner.getYieldedValues()[1];
  Operation *combiner = after.getDefiningOp();
  if (!insert || !combiner || combiner->getNumOperands() != 2 ||
      combiner->getOperand(0) != before || !before.hasOneUse())
    return {};
  // A scan of one dimension has a loop of one iteration around it.
  Indices ordered;
  for (Value index : insert.getIndices()) {
    if (!llvm::is_contained(point, index))
      return {};
    ordered.push_back(sizes[llvm::find(point, index) - point.begin()]);
  }
  // IREE crashes on a scan of nothing.
  if (product(sizes).is(0))
    return loops.front().getInitArgs();
  point = insert.getIndices();
  sizes = ordered;
  int64_t dim = llvm::find(point, inner.getInductionVar()) - point.begin();
  ordered.erase(ordered.begin() + dim);

  // The first element is combined with the start too: 0.0 + -0.0 is 0.0.
  Value elements =
      tabulate(after.getType(), {}, [&](IRMapping &mapping, Value) -> Value {
        mapping.map(before, recompute(b, inner.getInitArgs()[1], loops.front(),
                                      mapping));
        Value first = recompute(b, after, loops.front(), mapping);
        Value isFirst = compare(b, arith::CmpIPredicate::eq,
                                Index(b, mapping.lookup(point[dim])), 0);
        return arith::SelectOp::create(
            b, isFirst, first,
            mapping.lookupOrDefault(combiner->getOperand(1)));
      });
  Value all = tensor::EmptyOp::create(b, foldAll(b, sizes), after.getType());
  Value last = tensor::EmptyOp::create(b, foldAll(b, ordered), after.getType());
  Operation *scan =
      createForeign(b, "iree_linalg_ext.scan", {elements, all, last},
                    {all.getType(), last.getType()},
                    {{"dimension", b.getI64IntegerAttr(dim)},
                     {"inclusive", b.getBoolAttr(true)}},
                    /*regions=*/1);
  addCombiner(scan, combiner->getOperands(), after);
  // A result that is unused would be put on the stack.
  createBarrier(b, scan->getResult(1));
  Value result = tabulate(
      insert.getScalar().getType(), createBarrier(b, scan->getResult(0)),
      [&](IRMapping &mapping, Value total) {
        mapping.map(after, total);
        return recompute(b, insert.getScalar(), loops.front(), mapping);
      });
  return {b.createOrFold<tensor::CastOp>(loops.front().getResult(0).getType(),
                                         result)};
}

namespace {
struct IREERaiseLoopsPass : impl::IREERaiseLoopsPassBase<IREERaiseLoopsPass> {
  void runOnOperation() override {
    getOperation().walk<WalkOrder::PreOrder>([](scf::ForOp loop) {
      if (!loop->hasAttr(kUnorderedAttr) && !loop->hasAttr(kIndependentAttr))
        return WalkResult::advance();
      Operation *earlier = loop->getPrevNode();
      SmallVector<Value> results = loop->hasAttr(kUnorderedAttr)
                                       ? Nest(loop).raiseScatter()
                                       : Nest(loop).raiseScan();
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
};
} // namespace

} // namespace tenon
