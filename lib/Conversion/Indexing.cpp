#include "IndexRange.h"
#include "Lowering.h"

#include "tenon/Dialect/Structured/Ops.h"

using namespace mlir;
using enum arith::CmpIPredicate;

namespace tenon {

static constexpr StringLiteral kOutOfRange =
    "has an index that is out of range";

static Index toIndex(Lowering &b, Value integer) {
  return {b, b.createOrFold<arith::IndexCastOp>(b.getIndexType(), integer)};
}

namespace {
/// Which element of a tensor each point of an iteration space addresses.
struct Addressing {
  /// The iteration space.
  Indices sizes;
  /// The dimensions that an index tensor addresses, with those tensors.
  SmallVector<int64_t> dims;
  SmallVector<Planes> indices;
  /// The loops that the index tensors span.
  unsigned firstLoop = 0, loopCount = 0;
  /// The loop of each other dimension.
  SmallVector<unsigned> loops;
  bool wraps = false;
  /// Whether every index is known to be in range.
  bool isSafe = false;

  /// The position along a dimension of `size` that an index tensor's `element`
  /// names. A bad one raises and becomes 0, so that a kernel may carry on.
  Index resolve(Lowering &b, Value element, Index size,
                Value isUnused = {}) const {
    Index given = toIndex(b, element);
    if (isSafe)
      return given;
    Index index =
        wraps ? select(b, compare(b, slt, given, 0), given + size, given)
              : given;
    Term valid(b, compare(b, ult, index, size));
    b.require(isUnused ? valid | Term(b, isUnused) : valid, kOutOfRange,
              {TenonIndexError, "{}, for a dimension of size {}",
               getAll(b, {given, size})});
    return select(b, valid, index, 0);
  }

  /// An index tensor with the shape of all of them.
  Planes broadcast(Lowering &b, const Planes &index) const {
    return indices.size() == 1
               ? index
               : b.copy(index, ArrayRef(sizes).slice(firstLoop, loopCount));
  }

  /// An empty dimension has no element 0 to fall back on.
  void requireAddressable(Lowering &b, const Planes &tensor) const {
    Index count = product(ArrayRef(sizes).slice(firstLoop, loopCount));
    for (int64_t dim : dims)
      b.require(Term(b, compare(b, ne, tensor.sizes[dim], 0)) |
                    Term(b, compare(b, eq, count, 0)),
                kOutOfRange, {TenonIndexError, "the dimension has size 0"});
  }
};
} // namespace

static bool areInRange(const Planes &input, ValueRange indices,
                       ArrayRef<int64_t> dims) {
  return llvm::equal(indices, dims, [&](Value index, int64_t dim) {
    std::optional<int64_t> size = input.sizes[dim].getConstant();
    return size && isAlwaysBelow(index, *size);
  });
}

static Addressing addressElements(Lowering &b, const Planes &input, Value index,
                                  int64_t dim) {
  Planes planes = b.get(index);
  Addressing addressing{planes.sizes, {dim}, {planes}, 0, planes.getRank()};
  addressing.isSafe = areInRange(input, index, dim);
  for (unsigned loop = 0; loop < input.getRank(); ++loop) {
    if (loop == dim)
      continue;
    b.requireAtMost(planes.sizes[loop], input.sizes[loop],
                    "has an index that is larger than its input");
    addressing.loops.push_back(loop);
  }
  return addressing;
}

static Addressing addressSlices(Lowering &b, const Planes &input,
                                ValueRange indices, ArrayRef<int64_t> dims,
                                bool wraps) {
  Addressing addressing{{}, llvm::to_vector(dims)};
  Indices common;
  for (Value index : indices)
    common = b.broadcast(common, b.get(index).sizes);
  for (Value index : indices)
    addressing.indices.push_back(b.get(index));
  addressing.firstLoop = getIndexedPosition(dims);
  addressing.loopCount = common.size();
  addressing.wraps = wraps;
  addressing.isSafe = areInRange(input, indices, dims);
  for (auto [dim, size] : llvm::enumerate(input.sizes)) {
    if (llvm::is_contained(dims, int64_t(dim)))
      continue;
    unsigned loop = addressing.sizes.size();
    addressing.loops.push_back(
        loop < addressing.firstLoop ? loop : loop + common.size());
    addressing.sizes.push_back(size);
  }
  addressing.sizes.insert(addressing.sizes.begin() + addressing.firstLoop,
                          common.begin(), common.end());
  return addressing;
}

/// The index tensors as positions in range, each checked once.
static SmallVector<Planes> resolveIndices(Lowering &b, const Planes &input,
                                          const Addressing &to) {
  Value isEmpty = compare(b, eq, product(to.sizes), 0);
  SmallVector<Planes> resolved;
  for (auto [index, dim] : llvm::zip(to.indices, to.dims)) {
    auto resolve = [&](ValueRange element) -> Parts {
      Index position = to.resolve(b, element[0], input.sizes[dim], isEmpty);
      return {arith::IndexCastOp::create(b, b.getI64Type(), position.get(b))};
    };
    resolved.push_back(b.map(index.sizes, b.getI64Type(),
                             b.read(index, index.sizes), resolve));
  }
  return resolved;
}

static Planes gather(Lowering &b, const Planes &input, const Addressing &from) {
  from.requireAddressable(b, input);
  // An index that addresses several elements is checked just once.
  bool checksFirst = from.loopCount < from.sizes.size() || from.dims.size() > 1;
  Inputs indices;
  for (const Planes &own :
       checksFirst ? resolveIndices(b, input, from) : from.indices) {
    Planes index = from.broadcast(b, own);
    indices.append(
        b.read(index, index.sizes, b.getLoops(from.firstLoop, from.loopCount)));
  }
  return b.map(from.sizes, input.dtype, indices, [&](ValueRange values) {
    Indices point = b.getLoopIndices(from.sizes.size());
    Indices position;
    for (unsigned loop : from.loops)
      position.push_back(point[loop]);
    for (auto [dim, value] : llvm::zip(from.dims, values))
      position.insert(position.begin() + dim,
                      checksFirst ? toIndex(b, value)
                                  : from.resolve(b, value, input.sizes[dim]));
    return b.extract(input, position);
  });
}

/// `reduce` is as the op has it.
static Planes scatter(Lowering &b, Planes input, const Planes &source,
                      const Addressing &to, bool accumulate,
                      StringRef reduce = {}) {
  to.requireAddressable(b, input);
  if (product(to.sizes).is(0))
    return input;
  // The checks come first, so that the scatter can update a tensor in place.
  SmallVector<Value> indices;
  for (const Planes &index : resolveIndices(b, input, to))
    indices.append(to.broadcast(b, index).parts);
  unsigned rank = to.sizes.size();
  auto position = llvm::map_to_vector(
      to.loops, [&](unsigned loop) { return b.getAffineDimExpr(loop); });
  for (auto [symbol, dim] : llvm::enumerate(to.dims))
    position.insert(position.begin() + dim, b.getAffineSymbolExpr(symbol));
  auto indexMap = AffineMap::get(
      rank, 0, b.getLoops(to.firstLoop, to.loopCount), b.getContext());
  auto destMap = AffineMap::get(rank, indices.size(), position, b.getContext());

  bool combines = accumulate || !reduce.empty();
  auto combine = [&](Value old, Value update) {
    if (!combines)
      return update;
    old = fromStorage(b, old, input.dtype);
    update = fromStorage(b, update, input.dtype);
    return toStorage(
        b,
        accumulate ? addScalars(b, old, update)
        : reduce == "prod"
            ? mulScalars(b, old, update)
            : pickExtreme(b, old, update, input.dtype, reduce == "amax"),
        input.dtype);
  };
  // Integers combine to the same result in any order, and so do extremes.
  bool commutes =
      combines && (isa<IntegerType>(input.dtype) || reduce.starts_with("am"));
  auto [known, dynamic] = decomposeMixedValues(foldAll(b, to.sizes));
  for (auto [part, updates] : llvm::zip(input.parts, source.parts)) {
    auto op = structured::ScatterOp::create(
        b, part.getType(), updates, part, indices, dynamic, known, indexMap,
        destMap, b.isDeterministic && !commutes);
    b.addCombiner(op.getCombiner(), getDtype(part), combine);
    part = op;
  }
  return input;
}

static LogicalResult lowerGather(Lowering &b, GatherOp op) {
  Planes input = b.get(op.getInput());
  return b.replace(
      gather(b, input,
             addressElements(b, input, op.getIndex(), int64_t(op.getDim()))));
}

static LogicalResult lowerScatter(Lowering &b, ScatterOp op) {
  Planes input = b.get(op.getInput()), source = b.get(op.getSource());
  Addressing to =
      addressElements(b, input, op.getIndex(), int64_t(op.getDim()));
  for (auto [size, available] : llvm::zip(to.sizes, source.sizes))
    b.requireAtMost(size, available,
                    "has an index that is larger than its source");
  return b.replace(scatter(b, input, source, to, op.getAccumulate(),
                           op.getReduce().value_or("")));
}

static LogicalResult lowerIndexSelect(Lowering &b, IndexSelectOp op) {
  Planes input = b.get(op.getInput());
  return b.replace(
      gather(b, input,
             addressSlices(b, input, {op.getIndex()}, int64_t(op.getDim()),
                           /*wraps=*/false)));
}

static LogicalResult lowerIndex(Lowering &b, IndexOp op) {
  Planes input = b.get(op.getInput());
  return b.replace(gather(
      b, input,
      addressSlices(b, input, op.getIndices(), op.getDims(), /*wraps=*/true)));
}

static LogicalResult lowerIndexPut(Lowering &b, IndexPutOp op) {
  Planes input = b.get(op.getInput());
  Addressing to =
      addressSlices(b, input, op.getIndices(), op.getDims(), /*wraps=*/true);
  Planes source = b.copy(b.get(op.getSource()), to.sizes);
  return b.replace(scatter(b, input, source, to, op.getAccumulate()));
}

void addIndexingLowerings(LoweringSet &set) {
  set.add(lowerGather).add(lowerScatter).add(lowerIndexSelect);
  set.add(lowerIndex).add(lowerIndexPut);
}

} // namespace tenon
