// Scans and scatters, as loops that update one element at a time.

#include "Expansions.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tenon {

Value expand(LinalgBuilder &b, structured::ScanOp op) {
  Type element = op.getType().getElementType(),
       wide = op.getIdentity().getType();
  Indices sizes = toIndices(b, op.getSizes()), rows = sizes;
  rows.erase(rows.begin() + op.getDim());
  auto scanRow = [&](ArrayRef<Index> row, ValueRange output) -> Parts {
    auto step = [&](ArrayRef<Index> along, ValueRange carried) -> Parts {
      SmallVector<Value> position = getAll(b, row);
      position.insert(position.begin() + op.getDim(), along[0].get(b));
      Value next = tensor::ExtractOp::create(b, op.getInput(), position);
      if (wide != element)
        next = arith::ExtFOp::create(b, wide, next);
      Value accumulator =
          structured::applyCombiner(b, op.getCombiner(), carried[1], next);
      Value stored = wide == element
                         ? accumulator
                         : arith::TruncFOp::create(b, element, accumulator);
      return {tensor::InsertOp::create(b, stored, carried[0], position),
              accumulator};
    };
    Value start = arith::ConstantOp::create(b, op.getIdentity());
    return {b.loops(sizes[op.getDim()], {}, {output[0], start}, step)[0]};
  };
  return b.loops(rows, kIndependentAttr, b.empty(sizes, element), scanRow)[0];
}

Value expand(LinalgBuilder &b, structured::ScatterOp op) {
  Indices sizes = toIndices(b, op.getSizes());
  auto update = [&](ArrayRef<Index> indices, ValueRange dest) -> Parts {
    SmallVector<Value> point = getAll(b, indices);
    SmallVector<Value> position = structured::locateUpdate(b, op, point);
    Value fresh = tensor::ExtractOp::create(b, op.getUpdates(), point), old;
    if (!op.getCombiner().getArgument(0).use_empty())
      old = tensor::ExtractOp::create(b, dest[0], position);
    Value combined = structured::applyCombiner(b, op.getCombiner(), old, fresh);
    return {tensor::InsertOp::create(b, combined, dest[0], position)};
  };
  auto isIndependent = [&](unsigned loop) {
    return op.getDestMap().isFunctionOfDim(loop);
  };
  if (!op.getOrdered()) {
    Value result = b.loops(sizes, kUnorderedAttr, op.getDest(), update)[0];
    // The leading loops that touch different elements need no atomic updates.
    auto loop = result.getDefiningOp<scf::ForOp>();
    for (unsigned dim = 0; loop && dim < sizes.size() && isIndependent(dim);
         ++dim) {
      loop->removeAttr(kUnorderedAttr);
      loop->setAttr(kIndependentAttr, b.getUnitAttr());
      loop = dyn_cast<scf::ForOp>(loop.getBody()->front());
    }
    return result;
  }

  // The loops whose iterations touch different elements go outside. Inside
  // them, the updates of one element keep their order.
  Indices independent, serial;
  for (auto [loop, size] : llvm::enumerate(sizes))
    (isIndependent(loop) ? independent : serial).push_back(size);
  auto updateInOrder = [&](ArrayRef<Index> outer, ValueRange dest) {
    return b.loops(
        serial, {}, dest, [&](ArrayRef<Index> inner, ValueRange sofar) {
          Indices point;
          ArrayRef<Index> rest = outer;
          for (unsigned loop = 0; loop < sizes.size(); ++loop)
            point.push_back(
                (isIndependent(loop) ? rest : inner).consume_front());
          return update(point, sofar);
        });
  };
  return b.loops(independent, kIndependentAttr, op.getDest(), updateInOrder)[0];
}

} // namespace tenon
