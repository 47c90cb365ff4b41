// The ops of the `structured` dialect that have a form in the kernel dialect.

#include "Tracer.h"

#include "../KernelBuilder.h"
#include "tenon/Codegen/Stage.h"

using namespace mlir;

namespace tenon::fusion {

static Sizes moveLast(Sizes list, unsigned dim) {
  std::rotate(list.begin() + dim, list.begin() + dim + 1, list.end());
  return list;
}

static Sizes moveLastBack(Sizes list, unsigned dim) {
  std::rotate(list.begin() + dim, list.end() - 1, list.end());
  return list;
}

LazyTensor Tracer::readRows(Value tensor, unsigned dim) {
  LazyTensor lazy = get(tensor);
  return {moveLast(lazy.sizes, dim),
          pool.mapAccesses(lazy.value, [&](Access &access) {
            access.strides = moveLast(access.strides, dim);
          })};
}

LogicalResult Tracer::traceScan(structured::ScanOp op) {
  if (!isScalarFormula(op.getCombiner()))
    return op.emitOpError("needs a region of elementwise ops on its arguments "
                          "and constants to be a kernel");
  LazyTensor rows = readRows(op->getOperand(0), op.getDim());
  LazyTensor result =
      memory.allocate(rows.value->type, moveLastBack(rows.sizes, op.getDim()));
  Access output = result.value->access;
  output.strides = moveLast(output.strides, op.getDim());

  if (Type wide = op.getIdentity().getType(); wide != rows.value->type)
    rows.value = pool.compute<arith::ExtFOp>(wide, rows.value);
  auto combine = [&](OpBuilder &b, ValueRange operands) {
    return inlineFormula(b, op.getCombiner(), operands);
  };
  Reducer reducer{{op.getIdentity()}, combine};
  if (!product(rows.sizes).is(0))
    memory.scan({.sizes = rows.sizes,
                 .values = {rows.value},
                 .outputs = {output},
                 .reducer = &reducer});
  define(op, result);
  return success();
}

/// The slice of adjacent places that is all that `op` is used for, if it comes
/// before `end`.
static tensor::ExtractSliceOp findOnlySlice(structured::ArgsortOp op,
                                            Operation *end) {
  auto slice = op->hasOneUse()
                   ? dyn_cast<tensor::ExtractSliceOp>(*op->user_begin())
                   : nullptr;
  return slice && slice->getBlock() == end->getBlock() &&
                 slice->isBeforeInBlock(end) &&
                 slice.getStaticStrides()[op.getDim()] == 1
             ? slice
             : nullptr;
}

LazyTensor Tracer::traceArgsort(structured::ArgsortOp op) {
  unsigned dim = op.getDim();
  LazyTensor keys = readRows(op->getOperand(0), dim);
  Size begin = 0, end = keys.sizes.back();
  if (auto slice = findOnlySlice(op, &*memory.getHost().getInsertionPoint())) {
    begin = sizes.get(slice.getMixedOffsets()[dim]);
    end = sizes.add(begin, sizes.get(slice.getMixedSizes()[dim]));
  }
  Access order = memory.sort(keys, begin, end).value->access;
  order.strides = moveLastBack(order.strides, dim);
  return {moveLastBack(keys.sizes, dim), pool.load(order)};
}

LazyTensor Tracer::getStored(Value tensor) {
  return set(tensor, memory.materialize(get(tensor)));
}

LazyTensor Tracer::findEnds(Value mask, const Size &keys) {
  if (auto found = maskEnds.find(mask); found != maskEnds.end())
    return found->second;
  LazyTensor added = getStored(mask);
  unsigned rank = added.getRank();
  Builder b(mask.getContext());
  Type position = b.getI64Type();
  const Expr *hidden = pool.constant(b.getFloatAttr(
      added.value->type, -std::numeric_limits<double>::infinity()));
  const Expr *isVisible = pool.compute<arith::CmpFOp>(
      b.getI1Type(), {added.value, hidden},
      {{"predicate", arith::CmpFPredicateAttr::get(
                         b.getContext(), arith::CmpFPredicate::UNE)}});
  const Expr *after = pool.compute<arith::IndexCastOp>(
      position, pool.add(pool.index(rank - 1, rank), pool.offset(1, rank)));
  TypedAttr none = b.getZeroAttr(position);
  auto combine = [&](OpBuilder &inner, ValueRange operands) {
    return SmallVector<Value, 4>{
        arith::MaxSIOp::create(inner, mask.getLoc(), operands[0], operands[1])};
  };
  Reducer reducer{{none}, combine};
  Sizes shape = added.sizes;
  shape.back() = keys;
  Access ends =
      memory
          .reduce({.sizes = shape,
                   .values = {pool.compute<arith::SelectOp>(
                       position, {isVisible, after, pool.constant(none)})},
                   .parallelCount = rank - 1,
                   .reducer = &reducer},
                  kernel::Contraction::Matmul)
          .front()
          ->access;
  ends.strides.push_back(0);
  return maskEnds[mask] = {shape, pool.load(ends)};
}

LazyTensor Tracer::traceAttention(structured::AttentionOp op) {
  Sizes all = sizes.get(op.getSizes());
  auto shape = Sizes(ArrayRef(all).drop_back(3));
  shape.push_back(all.back());
  SmallVector<Access> inputs;
  auto addInput = [&](const LazyTensor &stored) {
    Access &access = inputs.emplace_back(stored.value->access);
    for (auto [size, stride] : llvm::zip(stored.sizes, access.strides))
      stride = size.is(1) ? 0 : stride;
    access.strides.insert(access.strides.begin(),
                          shape.size() - stored.getRank(), 0);
  };
  for (Value tensor : llvm::make_filter_range(op->getOperands(), isShaped))
    addInput(getStored(tensor));
  // The heads go inside the rows if the query has them so, since the next
  // matmul then wants them so too.
  SmallVector<int64_t> order = getIdentityOrder(shape.size());
  sortByStride(MutableArrayRef(order).drop_back(), inputs.front().strides);
  LazyTensor result = memory.allocate(op.getScale().getType(), shape, order);
  if (product(shape).is(0))
    return result;

  // One more pass over the mask pays if several heads share it.
  Size keys = all.end()[-3];
  if (op.getMask() && memory.getDevice().costs->skipsHiddenKeys() &&
      !keys.is(0) && !inputs.back().strides.back().is(0) &&
      product(get(op.getMask()).sizes) != product(ArrayRef(all).drop_back(2)))
    addInput(findEnds(op.getMask(), keys));

  KernelBuilder b(memory.getHost(), sizes, memory.getDevice().name);
  auto counts = llvm::map_to_vector(
      all, [&](const Size &size) { return b.get(size).get(b); });
  Value output = b.getView(result.value->access);
  auto views = llvm::map_to_vector(
      inputs, [&](const Access &access) { return b.getView(access); });
  views.resize(5);
  kernel::AttentionOp::create(b, counts, op.getScale(), output, views[0],
                              views[1], views[2], views[3], views[4],
                              op.getCausal());
  return result;
}

LazyTensor Tracer::traceQuantizedMatmul(structured::QuantizedMatmulOp op) {
  Sizes all = sizes.get(op.getSizes());
  std::array<Value, 5> operands{op->getOperand(0), op->getOperand(1),
                                op->getOperand(2)};
  // An operand from another block may be a memref by now.
  for (unsigned optional : {3, 4})
    for (Value operand : op.getODSOperands(optional))
      operands[optional] = operand;
  auto inputs = llvm::map_to_vector(operands, [&](Value tensor) {
    return tensor ? getStored(tensor).value : nullptr;
  });
  LazyTensor result =
      memory.allocate(Float32Type::get(op.getContext()), {all[0], all[1]});
  if (all[0].is(0))
    return result;
  KernelBuilder b(memory.getHost(), sizes, memory.getDevice().name);
  Value rows = b.get(all[0]).get(b), output = b.getView(result.value->access);
  auto views = llvm::map_to_vector(inputs, [&](const Expr *input) {
    return input ? b.getView(input->access) : Value();
  });
  kernel::QuantizedMatmulOp::create(
      b, rows, output, views[0], views[1], views[2], views[3], views[4],
      op.getStaticSizes().drop_front(), op.getNibbles(), op.getUnsignedInput(),
      op.getUnsignedWeight());
  return result;
}

LazyTensor Tracer::traceFft(structured::FftOp op) {
  constexpr StringLiteral reason = "an FFT reads dense rows";
  Sizes shape = sizes.get(op.getSizes());
  LazyTensor input = memory.materializeDense(get(op->getOperand(0)), reason),
             roots = memory.materializeDense(get(op->getOperand(1)), reason),
             result = memory.allocate(
                 input.value->type, {shape[0], op.getType().getDimSize(1), 2});
  if (shape[0].is(0))
    return result;
  KernelBuilder b(memory.getHost(), sizes, memory.getDevice().name);
  Value rows = b.get(shape[0]).get(b);
  auto views = llvm::map_to_vector(
      std::array{result, input, roots}, [&](const LazyTensor &dense) {
        Access access = dense.value->access;
        access.strides = {product(ArrayRef(dense.sizes).drop_front()), 1};
        return b.getView(access);
      });
  kernel::FftOp::create(b, rows, views[0], views[1], views[2],
                        op.getStaticSizes()[1], op.getScale(), op.getInverse(),
                        op.getReal());
  return result;
}

void Tracer::traceMersenneTwister(structured::MersenneTwisterOp op) {
  Sizes shape = sizes.get(op.getSizes());
  LazyTensor state = getStored(op->getOperand(0)),
             next = memory.allocate(state.value->type, state.sizes),
             result =
                 memory.allocate(getElementTypeOrSelf(op.getResult()), shape);
  tensors[op.getNext()] = next;
  tensors[op.getResult()] = result;
  KernelBuilder b(memory.getHost(), sizes, memory.getDevice().name);
  Value count = b.get(shape[0]).get(b);
  auto views = llvm::map_to_vector(std::array{next, result, state},
                                   [&](const LazyTensor &stored) {
                                     return b.getView(stored.value->access);
                                   });
  kernel::MersenneTwisterOp::create(b, count, views[0], views[1], views[2],
                                    op.getBelow());
}

template <typename KernelOp>
void Tracer::traceMatrixOp(Operation *op, const Sizes &shape,
                           ArrayRef<Sizes> results,
                           ArrayRef<NamedAttribute> attributes) {
  SmallVector<Access> dense;
  for (auto [result, own] : llvm::zip(op->getResults(), results)) {
    tensors[result] = memory.allocate(getElementTypeOrSelf(result), own);
    dense.push_back(tensors[result].value->access);
  }
  if (product(shape).is(0))
    return;
  for (Value tensor : llvm::make_filter_range(op->getOperands(), isShaped))
    dense.push_back(
        set(tensor, memory.materializeDense(
                        get(tensor), "linear algebra reads dense matrices"))
            .value->access);
  KernelBuilder b(memory.getHost(), sizes, memory.getDevice().name);
  SmallVector<Value> operands;
  for (const Size &size : shape)
    operands.push_back(b.get(size).get(b));
  for (const Access &access : dense)
    operands.push_back(b.getView({access.buffer, access.offset, {1}}));
  KernelOp::create(b, TypeRange(), operands, attributes);
}

void Tracer::traceFactorize(structured::FactorizeOp op) {
  Sizes shape = sizes.get(op.getSizes());
  ImplicitLocOpBuilder &host = memory.getHost();
  Index steps =
      min(sizes.materialize(host, shape[1]), sizes.materialize(host, shape[2]));
  traceMatrixOp<kernel::FactorizeOp>(
      op, shape, {shape, {shape[0], sizes.get(steps.fold(host))}},
      NamedAttribute("kind", op.getKindAttr()));
}

void Tracer::traceTriangularSolve(structured::TriangularSolveOp op) {
  Sizes shape = sizes.get(op.getSizes());
  NamedAttrList flags;
  for (StringRef name : {"upper", "unit"})
    if (Attribute flag = op->getAttr(name))
      flags.append(name, flag);
  traceMatrixOp<kernel::TriangularSolveOp>(op, shape, shape, flags);
}

void Tracer::traceAttentionGrad(structured::AttentionGradOp op) {
  SmallVector<Access> inputs, outputs;
  for (Value tensor : llvm::make_filter_range(op->getOperands(), isShaped))
    inputs.push_back(getStored(tensor).value->access);
  // Each gradient is laid out like its operand, whose heads are often inside
  // its rows.
  for (auto [result, operand] :
       llvm::zip(op->getResults(), op->getOperands().drop_front())) {
    LazyTensor like = get(operand);
    SmallVector<int64_t> order = getIdentityOrder(like.getRank());
    sortByStride(order, like.value->access.strides);
    tensors[result] = memory.allocate(like.value->type, like.sizes, order);
    outputs.push_back(tensors[result].value->access);
  }
  KernelBuilder b(memory.getHost(), sizes, memory.getDevice().name);
  SmallVector<Value> operands;
  for (const Size &size : sizes.get(op.getSizes()))
    operands.push_back(b.get(size).get(b));
  operands.push_back(op.getScale());
  for (const Access &access : llvm::concat<Access>(outputs, inputs))
    operands.push_back(b.getView(access));
  kernel::AttentionGradOp::create(b, TypeRange(), operands,
                                  ArrayRef<NamedAttribute>())
      .setCausal(op.getCausal());
}

} // namespace tenon::fusion
