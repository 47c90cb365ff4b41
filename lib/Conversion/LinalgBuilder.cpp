#include "LinalgBuilder.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "tenon/Dialect/Structured/Ops.h"

using namespace mlir;

namespace tenon {

SmallVector<AffineExpr> LinalgBuilder::getLoops(unsigned begin,
                                                unsigned count) {
  SmallVector<AffineExpr> loops;
  for (unsigned loop = begin; loop < begin + count; ++loop)
    loops.push_back(getAffineDimExpr(loop));
  return loops;
}

ValueRange LinalgBuilder::generic(ArrayRef<Input> inputs,
                                  ArrayRef<Input> outputs, unsigned loopCount,
                                  function_ref<Parts(ValueRange)> body) {
  SmallVector<AffineMap> maps;
  auto collect = [&](ArrayRef<Input> operands) {
    return llvm::map_to_vector(operands, [&](const Input &operand) {
      maps.push_back(AffineMap::get(loopCount, 0, operand.indices, context));
      return operand.tensor;
    });
  };
  SmallVector<Value> ins = collect(inputs), outs = collect(outputs);
  SmallVector<utils::IteratorType> iterators;
  for (unsigned loop = 0; loop < loopCount; ++loop)
    iterators.push_back(maps.back().isFunctionOfDim(loop)
                            ? utils::IteratorType::parallel
                            : utils::IteratorType::reduction);
  auto op = linalg::GenericOp::create(*this, TypeRange(ValueRange(outs)), ins,
                                      outs, maps, iterators);
  InsertionGuard guard(*this);
  auto types = llvm::map_to_vector(op->getOperands(), getDtype);
  Block *block = createBlock(&op.getRegion(), {}, types,
                             SmallVector<Location>(types.size(), getLoc()));
  linalg::YieldOp::create(*this, body(block->getArguments()));
  return op.getResults();
}

Planes LinalgBuilder::map(ArrayRef<Index> sizes, Type dtype,
                          ArrayRef<Input> inputs,
                          function_ref<Parts(ValueRange)> body) {
  Inputs outputs(
      isa<ComplexType>(dtype) ? 2 : 1,
      {empty(sizes, getStorageType(dtype)), getLoops(0, sizes.size())});
  ValueRange parts =
      generic(inputs, outputs, sizes.size(), [&](ValueRange all) {
        return body(all.take_front(inputs.size()));
      });
  return {Parts(parts), Indices(sizes), dtype};
}

Value LinalgBuilder::reduce(ArrayRef<Index> sizes, ArrayRef<AffineExpr> kept,
                            unsigned loopCount, ArrayRef<Input> inputs,
                            const Combiner &combiner) {
  Input output{fill(sizes, combiner.identity), llvm::to_vector(kept)};
  return generic(inputs, output, loopCount, [&](ValueRange all) -> Parts {
    return {combiner.combine(all.drop_back(), all.back())};
  })[0];
}

Index LinalgBuilder::getLoopIndex(unsigned loop) {
  return {*this, linalg::IndexOp::create(*this, loop).getResult()};
}

Indices LinalgBuilder::getLoopIndices(unsigned count) {
  return llvm::map_to_vector<4>(
      llvm::seq(count), [&](unsigned loop) { return getLoopIndex(loop); });
}

Parts LinalgBuilder::extract(const Planes &tensor, ArrayRef<Index> indices) {
  SmallVector<Value> position = getAll(*this, indices);
  return llvm::map_to_vector<2>(tensor.parts, [&](Value part) -> Value {
    return tensor::ExtractOp::create(*this, part, position);
  });
}

Value LinalgBuilder::swapElements(Value tensor, ArrayRef<Index> first,
                                  ArrayRef<Index> second) {
  SmallVector<Value> here = getAll(*this, first), there = getAll(*this, second);
  Value own = tensor::ExtractOp::create(*this, tensor, here),
        other = tensor::ExtractOp::create(*this, tensor, there);
  tensor = tensor::InsertOp::create(*this, other, tensor, here);
  return tensor::InsertOp::create(*this, own, tensor, there);
}

Value LinalgBuilder::empty(ArrayRef<Index> sizes, Type element) {
  // A negative constant has raised by now, but is no valid type.
  Indices valid(sizes);
  for (Index &size : valid)
    size = size.getConstant() ? max(size, 0) : size;
  return tensor::EmptyOp::create(*this, foldAll(*this, valid), element);
}

Value LinalgBuilder::fill(ArrayRef<Index> sizes, Value element) {
  return linalg::FillOp::create(*this, element, empty(sizes, element.getType()))
      .getResult(0);
}

Value LinalgBuilder::multiplyAdd(ValueRange elements, Value accumulator,
                                 Type dtype) {
  Value lhs = fromStorage(*this, elements[0], dtype);
  Value rhs = fromStorage(*this, elements[1], dtype);
  if (!isa<FloatType>(accumulator.getType()))
    return addScalars(*this, accumulator, mulScalars(*this, lhs, rhs));
  return Term(*this, accumulator).addProduct({*this, lhs}, {*this, rhs});
}

Parts LinalgBuilder::loops(
    ArrayRef<Index> sizes, StringRef mark, ValueRange carried,
    function_ref<Parts(ArrayRef<Index>, ValueRange)> body) {
  // A 0-d tensor gets a loop too, so that targets see one form.
  Indices bounds = sizes.empty() ? Indices{1} : Indices(sizes);
  SmallVector<Value> zeros(bounds.size(), Index(0).get(*this));
  SmallVector<Value> ones(bounds.size(), Index(1).get(*this));
  scf::LoopNest nest = scf::buildLoopNest(
      *this, getLoc(), zeros, getAll(*this, bounds), ones, carried,
      [&](OpBuilder &inner, Location, ValueRange loops, ValueRange values) {
        restoreInsertionPoint(inner.saveInsertionPoint());
        Indices indices =
            toIndices(*this, getAsOpFoldResult(loops.take_front(sizes.size())));
        return scf::ValueVector(body(indices, values));
      });
  if (!mark.empty())
    for (scf::ForOp loop : nest.loops)
      loop->setAttr(mark, getUnitAttr());
  return Parts(ArrayRef(nest.results));
}

void LinalgBuilder::addCombiner(Region &region, Type type,
                                function_ref<Value(Value, Value)> combine) {
  InsertionGuard guard(*this);
  Block *body = createBlock(&region, {}, {type, type}, {getLoc(), getLoc()});
  structured::YieldOp::create(
      *this, combine(body->getArgument(0), body->getArgument(1)));
}

void LinalgBuilder::inheritDevice(Operation *op, Operation *before) {
  Attribute device = op->getDiscardableAttr(kDeviceAttr);
  if (auto several = dyn_cast_if_present<ArrayAttr>(device))
    device = several[0];
  if (!device)
    return;
  for (Operation *made = op->getPrevNode(); made != before;
       made = made->getPrevNode())
    made->walk([&](Operation *each) {
      if (each->getNumResults() > 0 &&
          isa<TensorType>(each->getResult(0).getType()))
        each->setDiscardableAttr(kDeviceAttr, device);
    });
}

} // namespace tenon
