// Linalg ops as formulas.

#include "Tracer.h"

#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tenon/Codegen/Stage.h"
#include "tenon/Dialect/Ops.h"

using namespace mlir;

namespace tenon::fusion {

const Expr *Tracer::getIndex(AffineExpr expr, ArrayRef<const Expr *> loops) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return loops[dim.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return pool.offset(constant.getValue(), loops.size());
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  const Expr *lhs = binary ? getIndex(binary.getLHS(), loops) : nullptr;
  const Expr *rhs = lhs ? getIndex(binary.getRHS(), loops) : nullptr;
  if (rhs && expr.getKind() == AffineExprKind::Add)
    return pool.add(lhs, rhs);
  if (rhs && expr.getKind() == AffineExprKind::Mul && rhs->access.isConstant())
    return pool.multiply(lhs, rhs->access.offset, loops.size());
  return nullptr;
}

/// The op that combines a reduction's accumulator with one more element.
static Operation *findCombiner(BlockArgument accumulator, Value yielded) {
  Operation *op = yielded.getDefiningOp();
  return op && accumulator.hasOneUse() && *accumulator.user_begin() == op &&
                 yielded.hasOneUse() && op->getNumOperands() == 2 &&
                 arith::getNeutralElement(op)
             ? op
             : nullptr;
}

static Sizes getResultSizes(const Store &store) {
  return Sizes(ArrayRef(store.sizes).take_front(store.parallelCount));
}

static bool hasOneTerm(const Store &store) {
  return product(ArrayRef(store.sizes).drop_front(store.parallelCount)).is(1);
}

LogicalResult Tracer::traceBody(Block &body, ArrayRef<const Expr *> loops,
                                ArrayRef<Size> loopSizes,
                                DenseMap<Value, const Expr *> &values,
                                const DenseSet<Operation *> &skipped) {
  unsigned rank = loops.size();
  auto lookup = [&](Value value) {
    const Expr *known = values.lookup(value);
    return known ? known : pool.scalar(value, rank);
  };
  SmallVector<CheckOp> checks;
  for (Operation &op : body.without_terminator()) {
    if (skipped.contains(&op) || op.hasTrait<OpTrait::ConstantLike>())
      continue;
    const Expr *result = nullptr;
    if (auto check = dyn_cast<CheckOp>(op)) {
      checks.push_back(check);
      continue;
    }
    if (auto index = dyn_cast<linalg::IndexOp>(op)) {
      result = loops[index.getDim()];
    } else if (auto extract = dyn_cast<tensor::ExtractOp>(op)) {
      Value source = extract->getOperand(0);
      bool shrinks = product(loopSizes).estimate() <=
                     product(get(source).sizes).estimate();
      result = read(source, llvm::map_to_vector(extract.getIndices(), lookup),
                    rank, shrinks ? Use::Partly : Use::Repeatedly);
    } else if (op.getNumResults() == 1 && op.hasTrait<OpTrait::Elementwise>() &&
               op.getResult(0).getType().isIntOrIndexOrFloat()) {
      result = pool.compute(op.getName(), op.getAttrDictionary(),
                            op.getResult(0).getType(),
                            llvm::map_to_vector(op.getOperands(), lookup));
    } else {
      return op.emitOpError("cannot be part of a kernel");
    }
    values[op.getResult(0)] = result;
  }

  // Each value that the block yields carries the block's checks, so that they
  // run wherever it is computed.
  SmallVector<Value> results(body.getTerminator()->getOperands());
  for (Operation *combiner : skipped)
    llvm::append_range(results, combiner->getOperands());
  auto checked = llvm::map_to_vector(checks, [&](CheckOp check) {
    return llvm::map_to_vector(check.getOperands(), lookup);
  });
  for (Value result : llvm::SetVector<Value>(llvm::from_range, results)) {
    if (skipped.contains(result.getDefiningOp()))
      continue;
    const Expr *value = lookup(result);
    for (auto [check, operands] : llvm::zip(checks, checked))
      value = pool.checked(value, operands, check->getAttrDictionary());
    values[result] = value;
  }
  return success();
}

LogicalResult Tracer::traceLinalg(linalg::LinalgOp op) {
  // Loops are renumbered as the first result's dimensions, then the reductions.
  unsigned rank = op.getNumLoops(), parallelCount = op.getNumParallelLoops();
  AffineMap resultMap = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  if (!resultMap.isProjectedPermutation() ||
      resultMap.getNumResults() != parallelCount ||
      !llvm::all_equal(
          ArrayRef(op.getIndexingMapsArray()).take_back(op.getNumDpsInits())))
    return op->emitOpError("must index all its results by its parallel loops");
  SmallVector<unsigned> order, reductions;
  for (unsigned dim = 0; dim < parallelCount; ++dim)
    order.push_back(resultMap.getDimPosition(dim));
  op.getReductionDims(reductions);
  order.append(reductions);

  Exprs loops(rank);
  Sizes loopSizes(rank);
  for (auto [position, loop] : llvm::enumerate(order)) {
    loops[loop] = pool.index(position, rank);
    for (OpOperand &operand : op->getOpOperands())
      if (std::optional<unsigned> dim =
              op.getMatchingIndexingMap(&operand).getResultPosition(
                  getAffineDimExpr(loop, op.getContext())))
        loopSizes[position] = get(operand.get()).sizes[*dim];
  }

  std::optional<Access> causal;
  if (auto pair = op->getAttrOfType<DenseI64ArrayAttr>(kCausalAttr)) {
    if (uint64_t(pair[0]) >= rank || uint64_t(pair[1]) >= rank)
      return op->emitOpError()
             << "lacks a loop that '" << kCausalAttr << "' names";
    causal = pool.add(loops[pair[1]], pool.multiply(loops[pair[0]], -1, rank))
                 ->access;
  }

  Block &body = *op.getBlock();
  DenseMap<Value, const Expr *> values;
  for (OpOperand &operand : op->getOpOperands()) {
    BlockArgument argument = op.getMatchingBlockArgument(&operand);
    if (argument.use_empty() || (op.isDpsInit(&operand) && !reductions.empty()))
      continue;
    if (!isa<ShapedType>(operand.get().getType())) {
      values[argument] = pool.scalar(operand.get(), rank);
      continue;
    }
    AffineMap map = op.getMatchingIndexingMap(&operand);
    auto indices = llvm::map_to_vector(map.getResults(), [&](AffineExpr expr) {
      return getIndex(expr, loops);
    });
    if (llvm::is_contained(indices, nullptr))
      return op->emitOpError("has an indexing map that is not linear");
    Use use = Use::Once;
    for (auto [loop, size] : llvm::zip(order, loopSizes))
      if (!size.is(1) &&
          !map.getResultPosition(getAffineDimExpr(loop, op.getContext())))
        use = reductions.empty() ? Use::Repeatedly : Use::AsFactor;
    values[argument] = read(operand.get(), indices, rank, use);
  }

  Store store{
      .sizes = loopSizes, .parallelCount = parallelCount, .causal = causal};
  if (!reductions.empty())
    return op->hasAttr(kIdentityAttr)
               ? traceJointReduction(op, store, values)
               : traceReductions(op, store, loops, values);
  if (failed(traceBody(body, loops, loopSizes, values)))
    return failure();
  for (auto [result, value] :
       llvm::zip(op->getResults(), body.getTerminator()->getOperands()))
    define(result, {loopSizes, values[value], causal});
  return success();
}

/// The accumulators' final values, if they start at their identities.
Exprs Tracer::reduce(linalg::LinalgOp op, const Store &store) {
  unsigned count = store.parallelCount;
  if (product(store.sizes).is(0))
    return llvm::map_to_vector<4>(
        store.reducer->identities,
        [&](TypedAttr identity) { return pool.constant(identity); });
  if (!hasOneTerm(store))
    return memory.reduce(store, op->hasAttr(kConvolutionAttr)
                                    ? kernel::Contraction::Convolution
                                    : kernel::Contraction::Matmul);
  Exprs indices = getIndices(count);
  indices.resize(store.sizes.size(), pool.offset(0, count));
  return llvm::map_to_vector<4>(store.values, [&](const Expr *term) {
    return pool.evaluateAt(term, indices, count);
  });
}

/// Each result has an arith op of its own, and becomes a stage of its own.
LogicalResult Tracer::traceReductions(linalg::LinalgOp op, Store store,
                                      ArrayRef<const Expr *> loops,
                                      DenseMap<Value, const Expr *> &values) {
  ValueRange yielded = op.getBlock()->getTerminator()->getOperands();
  SmallVector<BlockArgument> accumulators(op.getRegionOutputArgs());
  DenseSet<Operation *> combiners;
  for (auto [accumulator, value] : llvm::zip(accumulators, yielded)) {
    Operation *combiner = findCombiner(accumulator, value);
    if (!combiner)
      return op->emitOpError()
             << "must reduce with one arith op, such as a sum, or be a "
                "linalg.reduce with a '"
             << kIdentityAttr << "'";
    combiners.insert(combiner);
  }
  if (failed(traceBody(*op.getBlock(), loops, store.sizes, values, combiners)))
    return failure();

  for (auto [result, init, accumulator, value] :
       llvm::zip(op->getResults(), op.getDpsInits(), accumulators, yielded)) {
    Operation *combiner = value.getDefiningOp();
    auto combine = [&](OpBuilder &b, ValueRange operands) {
      Operation *clone = b.clone(*combiner);
      clone->setOperands(operands);
      return llvm::to_vector_of<Value, 4>(clone->getResults());
    };
    TypedAttr identity =
        arith::getNeutralElement(combiner).value_or(TypedAttr());
    Reducer reducer{
        {identity}, combine, isa<arith::AddFOp, arith::AddIOp>(combiner)};
    store.reducer = &reducer;
    store.values = {
        values[combiner->getOperand(combiner->getOperand(0) == accumulator)]};
    const Expr *start = get(init).value, *reduced = reduce(op, store).front();
    if (start != pool.constant(identity) || hasOneTerm(store))
      reduced = pool.compute(combiner->getName(), combiner->getAttrDictionary(),
                             reduced->type, {start, reduced});
    define(result, {getResultSizes(store), reduced});
  }
  return success();
}

/// A `linalg.reduce` whose accumulators depend on each other is one stage, with
/// the op's body as its combiner.
LogicalResult
Tracer::traceJointReduction(linalg::LinalgOp op, Store store,
                            const DenseMap<Value, const Expr *> &values) {
  Block &body = *op.getBlock();
  if (!isa<linalg::ReduceOp>(op) || !isScalarFormula(*body.getParent()) ||
      !llvm::equal(op->getOperands().take_front(op.getNumDpsInputs()),
                   op.getDpsInits(), [](Value input, Value init) {
                     return getElementTypeOrSelf(input) ==
                            getElementTypeOrSelf(init);
                   }))
    return op->emitOpError()
           << "has a '" << kIdentityAttr
           << "', so it must be a linalg.reduce whose inputs have the types of "
              "its results, and whose body is elementwise ops on its arguments "
              "and constants";
  auto combine = [&](OpBuilder &b, ValueRange operands) {
    return inlineFormula(b, *body.getParent(), operands);
  };
  Reducer reducer{.combine = combine};
  llvm::append_range(
      reducer.identities,
      op->getAttrOfType<ArrayAttr>(kIdentityAttr).getAsRange<TypedAttr>());
  store.reducer = &reducer;
  for (auto [argument, identity] :
       llvm::zip(body.getArguments(), reducer.identities))
    store.values.push_back(values.lookup_or(argument, pool.constant(identity)));

  Exprs reduced = reduce(op, store), starts;
  for (Value init : op.getDpsInits())
    starts.push_back(get(init).value);
  Sizes sizes = getResultSizes(store);
  if (!llvm::equal(starts, reducer.identities,
                   [&](const Expr *start, TypedAttr identity) {
                     return start == pool.constant(identity);
                   })) {
    DenseMap<Value, const Expr *> last;
    for (auto [argument, value] : llvm::zip(
             body.getArguments(), llvm::concat<const Expr *>(reduced, starts)))
      last[argument] = value;
    if (failed(traceBody(body, getIndices(sizes.size()), sizes, last)))
      return failure();
    for (auto [value, yielded] :
         llvm::zip(reduced, body.getTerminator()->getOperands()))
      value = last[yielded];
  }
  for (auto [result, value] : llvm::zip(op->getResults(), reduced))
    define(result, {sizes, value});
  return success();
}

} // namespace tenon::fusion
