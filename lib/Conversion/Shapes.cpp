#include "Lowering.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/ReshapeOpsUtils.h"

using namespace mlir;

namespace tenon {

Planes Lowering::copy(const Planes &tensor, ArrayRef<Index> sizes) {
  return map(sizes, tensor.dtype, read(tensor, sizes),
             [](ValueRange parts) { return Parts(parts); });
}

Planes Lowering::reshape(const Planes &tensor, ArrayRef<Index> sizes) {
  if (llvm::equal(tensor.sizes, sizes, std::mem_fn(&Index::is)))
    return tensor;
  Shape shape = decomposeMixedValues(foldAll(*this, sizes)).first;
  return tensor.with(Indices(sizes), [&](Value part) -> Value {
    RankedTensorType from = getTensorType(part), to = from.clone(shape);
    if (from.hasStaticShape() && to.hasStaticShape()) {
      if (to.getNumElements() == 0 ||
          to.getNumElements() != from.getNumElements())
        return empty(sizes, to.getElementType());
      if (auto groups = getReassociationIndicesForReshape(from, to)) {
        if (to.getRank() < from.getRank())
          return tensor::CollapseShapeOp::create(*this, to, part, *groups);
        return tensor::ExpandShapeOp::create(*this, to, part, *groups);
      }
    }
    Value list = tensor::FromElementsOp::create(
        *this, RankedTensorType::get(to.getRank(), getIndexType()),
        getAll(*this, sizes));
    return tensor::ReshapeOp::create(*this, to, part, list);
  });
}

Planes Lowering::permute(const Planes &tensor, ArrayRef<int64_t> dims) {
  Indices sizes;
  SmallVector<AffineExpr> indices(dims.size());
  for (auto [loop, dim] : llvm::enumerate(dims)) {
    sizes.push_back(tensor.sizes[dim]);
    indices[dim] = getAffineDimExpr(loop);
  }
  return map(sizes, tensor.dtype, read(tensor, tensor.sizes, indices),
             [](ValueRange parts) { return Parts(parts); });
}

Planes Lowering::pad(const Planes &tensor, ArrayRef<Index> low,
                     ArrayRef<Index> high, const Parts &stored) {
  auto isZero = [](Index amount) { return amount.is(0); };
  if (llvm::all_of(low, isZero) && llvm::all_of(high, isZero))
    return tensor;
  Planes result{{}, {}, tensor.dtype};
  for (auto [size, before, after] : llvm::zip(tensor.sizes, low, high))
    result.sizes.push_back(size + (before + after));
  for (auto [part, value] : llvm::zip(tensor.parts, stored))
    result.parts.push_back(tensor::PadOp::create(
        *this, Type(), part, foldAll(*this, low), foldAll(*this, high), value));
  return result;
}

static LogicalResult lowerReshape(Lowering &b, ReshapeOp op) {
  Planes input = b.get(op.getInput());
  Indices sizes = b.getList(op.getStaticSizes(), op.getSizes());
  b.requireValid(sizes);
  b.requireEqual(product(input.sizes), product(sizes),
                 "changes the number of elements");
  return b.replace(b.reshape(input, sizes));
}

static LogicalResult lowerExpand(Lowering &b, ExpandOp op) {
  Indices sizes = b.getList(op.getStaticSizes(), op.getSizes());
  b.requireValid(sizes);
  return b.replace(b.copy(b.get(op.getInput()), sizes));
}

/// A copy, which its annotation puts on the other device.
static LogicalResult lowerToDevice(Lowering &b, ToDeviceOp op) {
  Planes input = b.get(op.getInput());
  return b.replace(b.copy(input, input.sizes));
}

static LogicalResult lowerPermute(Lowering &b, PermuteOp op) {
  return b.replace(b.permute(b.get(op.getInput()), op.getDims()));
}

static LogicalResult lowerFlip(Lowering &b, FlipOp op) {
  Planes input = b.get(op.getInput());
  return b.replace(b.map(input.sizes, input.dtype, {}, [&](ValueRange) {
    Indices indices = b.getLoopIndices(input.getRank());
    for (int64_t dim : op.getDims())
      indices[dim] = input.sizes[dim] - 1 - indices[dim];
    return b.extract(input, indices);
  }));
}

namespace {
struct Slice {
  Indices offsets, sizes, steps;

  explicit Slice(const Planes &whole)
      : offsets(whole.getRank(), 0), sizes(whole.sizes),
        steps(whole.getRank(), 1) {}

  bool isEmpty() const {
    return llvm::any_of(sizes, [](Index size) { return size.is(0); });
  }

  Planes extractFrom(Lowering &b, const Planes &whole) const {
    return whole.with(sizes, [&](Value part) -> Value {
      if (isEmpty())
        return b.empty(sizes, getDtype(part));
      return tensor::ExtractSliceOp::create(
          b, part, foldAll(b, offsets), foldAll(b, sizes), foldAll(b, steps));
    });
  }

  /// An update of a part of this slice, as in `x[1:, 2:] = y`, goes straight to
  /// `whole`.
  Value insertInto(Lowering &b, Value whole, Value piece) const {
    auto inner = piece.getDefiningOp<tensor::InsertSliceOp>();
    auto old = inner ? inner.getDest().getDefiningOp<tensor::ExtractSliceOp>()
                     : nullptr;
    if (!old || old.getSource() != whole ||
        !isEqualConstantIntOrValueArray(old.getMixedOffsets(),
                                        foldAll(b, offsets)) ||
        !isEqualConstantIntOrValueArray(old.getMixedStrides(),
                                        foldAll(b, steps)) ||
        old.getDroppedDims().any() || inner.getDroppedDims().any())
      return tensor::InsertSliceOp::create(b, piece, whole, foldAll(b, offsets),
                                           foldAll(b, sizes),
                                           foldAll(b, steps));
    Slice part = *this;
    part.sizes = toIndices(b, inner.getMixedSizes());
    for (auto [offset, step, ownOffset, ownStep] :
         llvm::zip(part.offsets, part.steps, inner.getMixedOffsets(),
                   inner.getMixedStrides())) {
      offset = offset + Index(b, ownOffset) * step;
      step = step * Index(b, ownStep);
    }
    return part.insertInto(b, whole, inner.getSource());
  }
};
} // namespace

static Slice getSlice(Lowering &b, auto op, const Planes &input) {
  Index size = input.sizes[op.getDim()];
  if (size.is(0))
    return Slice(input);
  auto resolve = [&](Index bound) {
    if (bound.is(0) || bound.getConstant() >= kMaxElements)
      return bound.is(0) ? bound : size;
    Value negative = compare(b, arith::CmpIPredicate::slt, bound, 0);
    return select(b, negative, max(bound + size, 0), min(bound, size));
  };
  Indices bounds = b.getList(op.getStaticBounds(), op.getBounds());
  Index start = resolve(bounds[0]), end = resolve(bounds[1]);
  Index step = std::min<int64_t>(op.getStep(), kMaxElements);
  Slice slice(input);
  slice.offsets[op.getDim()] = start;
  slice.steps[op.getDim()] = step;
  slice.sizes[op.getDim()] =
      ceilDiv(start.is(0) ? end : max(end - start, 0), step);
  return slice;
}

static LogicalResult lowerSlice(Lowering &b, SliceOp op) {
  Planes input = b.get(op.getInput());
  return b.replace(getSlice(b, op, input).extractFrom(b, input));
}

static LogicalResult lowerSliceScatter(Lowering &b, SliceScatterOp op) {
  Planes result = b.get(op.getInput()), source = b.get(op.getSource());
  Slice slice = getSlice(b, op, result);
  // Either side may know it where the other has a dynamic size.
  bool isEmpty = slice.isEmpty();
  for (auto [size, own] : llvm::zip(slice.sizes, source.sizes)) {
    b.requireEqual(size, own, "has a source of another shape than its slice");
    size = own;
  }
  if (!isEmpty && !slice.isEmpty())
    for (auto [part, piece] : llvm::zip(result.parts, source.parts))
      part = slice.insertInto(b, part, piece);
  return b.replace(result);
}

static LogicalResult lowerConcat(Lowering &b, ConcatOp op) {
  Type dtype = getDtype(op.getResult());
  auto inputs = llvm::map_to_vector<4>(
      op.getInputs(), [&](Value input) { return b.cast(b.get(input), dtype); });
  Planes result = inputs.front();
  for (const Planes &input : llvm::drop_begin(inputs)) {
    for (auto [dim, size] : llvm::enumerate(result.sizes)) {
      if (dim == op.getDim())
        size = size + input.sizes[dim];
      else
        b.requireEqual(size, input.sizes[dim], "has inputs whose sizes differ");
    }
  }
  for (auto [index, part] : llvm::enumerate(result.parts))
    part = tensor::ConcatOp::create(
        b, op.getDim(), llvm::map_to_vector(inputs, [&](const Planes &input) {
          return input.parts[index];
        }));
  return b.replace(result);
}

static LogicalResult lowerPad(Lowering &b, PadOp op) {
  Planes input = b.get(op.getInput());
  Indices low = b.getList(op.getStaticLow(), op.getLow());
  Indices high = b.getList(op.getStaticHigh(), op.getHigh());
  Slice kept(input);
  Indices padded;
  bool crops = false;
  for (auto [before, after, offset, size] :
       llvm::zip(low, high, kept.offsets, kept.sizes)) {
    padded.push_back(size + (before + after));
    offset = max(0 - before, 0);
    Index cropped = offset + max(0 - after, 0);
    before = max(before, 0);
    after = max(after, 0);
    if (cropped.is(0))
      continue;
    crops = true;
    b.requireAtMost(cropped, size, "crops more than a dimension holds");
    size = max(size - cropped, 0);
  }
  b.requireValid(padded);
  return b.replace(b.pad(crops ? kept.extractFrom(b, input) : input, low, high,
                         b.convertArgument(op.getValue(), input.dtype)));
}

static LogicalResult lowerAsStrided(Lowering &b, AsStridedOp op) {
  Planes input = b.get(op.getInput());
  Indices sizes = b.getList(op.getStaticSizes(), op.getSizes());
  Indices strides = b.getList(op.getStaticStrides(), op.getStrides());
  Index offset = b.getList(op.getStaticOffset(), op.getOffset()).front();
  Index count = product(input.sizes);
  b.requireValid(sizes);

  // No term is above the count, so that their sum cannot wrap around.
  using enum arith::CmpIPredicate;
  Term inside(b, compare(b, ult, offset, count));
  Index last = offset;
  for (auto [size, stride] : llvm::zip(sizes, strides)) {
    Index steps = size - 1;
    Term fits(b, compare(b, ule, stride, count / max(steps, 1)));
    inside = inside & (fits | Term(b, compare(b, eq, steps, 0)));
    last = last + steps * stride;
  }
  inside = inside & Term(b, compare(b, ult, last, count));
  b.require(inside | Term(b, compare(b, eq, product(sizes), 0)),
            "reaches outside its input",
            {TenonSizeError, "it has {} elements", {count.get(b)}});

  Planes flat = b.reshape(input, count);
  return b.replace(b.map(sizes, input.dtype, {}, [&](ValueRange) {
    Index position = offset;
    for (auto [loop, stride] : llvm::enumerate(strides))
      position = position + b.getLoopIndex(loop) * stride;
    return b.extract(flat, position);
  }));
}

/// `replace` checks the sizes that become static.
static LogicalResult lowerTensorCast(Lowering &b, tensor::CastOp op) {
  return b.replace(b.get(op.getSource()));
}

static LogicalResult lowerDim(Lowering &b, tensor::DimOp op) {
  Indices sizes = b.get(op.getSource()).sizes;
  Index dim = b.getList(ShapedType::kDynamic, op.getIndex()).front();
  b.require(compare(b, arith::CmpIPredicate::ult, dim, int64_t(sizes.size())),
            "names a dimension that its tensor lacks",
            {TenonSizeError, "{}", {dim.get(b)}});
  Index result;
  for (auto [candidate, size] : llvm::enumerate(sizes))
    result =
        select(b, compare(b, arith::CmpIPredicate::eq, dim, int64_t(candidate)),
               size, result);
  return b.replace(result.get(b));
}

void addShapeLowerings(LoweringSet &set) {
  set.add(lowerReshape).add(lowerExpand).add(lowerPermute).add(lowerFlip);
  set.add(lowerSlice).add(lowerSliceScatter).add(lowerConcat).add(lowerPad);
  set.add(lowerAsStrided).add(lowerTensorCast).add(lowerDim).add(lowerToDevice);
}

} // namespace tenon
