#include "Lowering.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using enum arith::CmpIPredicate;

namespace tenon {

static constexpr StringLiteral kOutOfRange =
    "has an index that is out of range";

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

  /// Whether two iterations of `loop` may address the same element.
  bool mayCollide(unsigned loop) const {
    return !llvm::is_contained(loops, loop);
  }

  /// A bad index raises and becomes 0, so that a kernel may carry on.
  Indices locate(Lowering &b, const Planes &tensor, ArrayRef<Index> point,
                 ValueRange indexValues) const {
    Indices position;
    for (unsigned loop : loops)
      position.push_back(point[loop]);
    for (auto [dim, value] : llvm::zip(dims, indexValues)) {
      Index size = tensor.sizes[dim];
      Index given(b,
                  b.createOrFold<arith::IndexCastOp>(b.getIndexType(), value));
      Index index =
          wraps ? select(b, compare(b, slt, given, 0), given + size, given)
                : given;
      Value valid = compare(b, ult, index, size);
      b.require(valid, kOutOfRange,
                {TenonIndexError, "{}, for a dimension of size {}",
                 getAll(b, {given, size})});
      position.insert(position.begin() + dim, select(b, valid, index, 0));
    }
    return position;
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

static Addressing addressElements(Lowering &b, const Planes &input, Value index,
                                  int64_t dim) {
  Planes planes = b.get(index);
  Addressing addressing{planes.sizes, {dim}, {planes}, 0, planes.getRank()};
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
    addressing.indices.push_back(
        indices.size() == 1 ? b.get(index) : b.copy(b.get(index), common));
  addressing.firstLoop = getIndexedPosition(dims);
  addressing.loopCount = common.size();
  addressing.wraps = wraps;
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

static Planes gather(Lowering &b, const Planes &input, const Addressing &from) {
  from.requireAddressable(b, input);
  Inputs indices;
  for (const Planes &index : from.indices)
    indices.append(
        b.read(index, index.sizes, b.getLoops(from.firstLoop, from.loopCount)));
  return b.map(from.sizes, input.dtype, indices, [&](ValueRange values) {
    Indices point = b.getLoopIndices(from.sizes.size());
    return b.extract(input, from.locate(b, input, point, values));
  });
}

/// The loops whose iterations touch different elements are outermost and
/// independent. Inside them, the updates of one element keep their order.
static Parts
buildOrderedLoops(Lowering &b, const Addressing &to, ValueRange carried,
                  function_ref<Parts(ArrayRef<Index>, ValueRange)> body) {
  Indices independent, serial;
  for (auto [loop, size] : llvm::enumerate(to.sizes))
    (to.mayCollide(loop) ? serial : independent).push_back(size);
  auto buildSerial = [&](ArrayRef<Index> outer, ValueRange outputs) {
    return buildLoops(
        b, serial, {}, outputs, [&](ArrayRef<Index> inner, ValueRange sofar) {
          Indices point;
          ArrayRef<Index> rest = outer;
          for (unsigned loop = 0; loop < to.sizes.size(); ++loop)
            point.push_back(
                (to.mayCollide(loop) ? inner : rest).consume_front());
          return body(point, sofar);
        });
  };
  return buildLoops(b, independent, kIndependentAttr, carried, buildSerial);
}

/// `reduce` is as the op has it.
static Planes scatter(Lowering &b, Planes input, const Planes &source,
                      const Addressing &to, bool accumulate,
                      StringRef reduce = {}) {
  to.requireAddressable(b, input);
  auto write = [&](ArrayRef<Index> point, ValueRange outputs) {
    Parts values;
    for (const Planes &index : to.indices)
      values.append(b.extract(index, point.slice(to.firstLoop, to.loopCount)));
    SmallVector<Value> position = getAll(b, to.locate(b, input, point, values));
    Parts results = b.extract(source, point);
    for (auto [value, output] : llvm::zip(results, outputs)) {
      if (accumulate || !reduce.empty()) {
        Value old = fromStorage(
            b, tensor::ExtractOp::create(b, output, position), input.dtype);
        Value given = fromStorage(b, value, input.dtype);
        value = accumulate ? addScalars(b, old, given)
                : reduce == "prod"
                    ? mulScalars(b, old, given)
                    : pickExtreme(b, old, given, input.dtype, reduce == "amax");
        value = toStorage(b, value, input.dtype);
      }
      value = tensor::InsertOp::create(b, value, output, position);
    }
    return results;
  };
  // Integers combine to the same result in any order, and so do extremes.
  bool commutes = (accumulate || !reduce.empty()) &&
                  (isa<IntegerType>(input.dtype) || reduce.starts_with("am"));
  input.parts =
      b.isDeterministic && !commutes
          ? buildOrderedLoops(b, to, input.parts, write)
          : buildLoops(b, to.sizes, kUnorderedAttr, input.parts, write);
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
