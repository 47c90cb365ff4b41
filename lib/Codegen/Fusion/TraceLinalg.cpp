// Linalg ops as formulas.

#include "Tracer.h"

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

  // What the block hands on carries its checks along.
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

LogicalResult Tracer::traceStructured(linalg::LinalgOp op) {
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

  ValueRange yielded = body.getTerminator()->getOperands();
  SmallVector<BlockArgument> accumulators(op.getRegionOutputArgs());
  DenseSet<Operation *> combiners;
  for (size_t index = 0; index < accumulators.size() && !reductions.empty();
       ++index) {
    Operation *combiner = findCombiner(accumulators[index], yielded[index]);
    if (!combiner)
      return op->emitOpError("must reduce with one arith op, such as a sum");
    combiners.insert(combiner);
  }
  if (failed(traceBody(body, loops, loopSizes, values, combiners)))
    return failure();

  for (auto [result, init, accumulator, value] :
       llvm::zip(op->getResults(), op.getDpsInits(), accumulators, yielded)) {
    if (reductions.empty()) {
      define(result, {loopSizes, values[value], causal});
      continue;
    }
    Operation *combiner = value.getDefiningOp();
    LazyTensor terms{
        loopSizes,
        values[combiner->getOperand(combiner->getOperand(0) == accumulator)],
        causal};
    Reducer reducer{combiner->getName(), combiner->getAttrDictionary(),
                    arith::getNeutralElement(combiner).value_or(TypedAttr())};
    LazyTensor reduced{Sizes(ArrayRef(loopSizes).take_front(parallelCount))};
    Size length = product(ArrayRef(loopSizes).drop_front(parallelCount));
    const Expr *start = get(init).value,
               *identity = pool.constant(reducer.identity);
    if (length.is(0) || product(reduced.sizes).is(0)) {
      reduced.value = identity;
    } else if (length.is(1)) {
      Exprs indices = getIndices(parallelCount);
      indices.resize(rank, pool.offset(0, parallelCount));
      reduced.value = pool.evaluateAt(terms.value, indices, parallelCount);
    } else {
      reduced = memory.reduce(terms, parallelCount, reducer,
                              op->hasAttr(kConvolutionAttr)
                                  ? kernel::Contraction::Convolution
                                  : kernel::Contraction::Matmul);
    }
    if (start != identity || length.is(1))
      reduced.value = pool.compute(reducer.name, reducer.attributes,
                                   reduced.value->type, {start, reduced.value});
    define(result, reduced);
  }
  return success();
}

} // namespace tenon::fusion
