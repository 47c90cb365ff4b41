#include "Vectorizer.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tenon/Dialect/Ops.h"
#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cpu {

Type getRegisterType(Type element) {
  return element.isF16() || element.isBF16()
             ? Float32Type::get(element.getContext())
             : element;
}

/// From what memory holds to a register, and back for a value that fits.
static Value widen(Emitter &b, Value stored) {
  Type element = getElementTypeOrSelf(stored);
  Term value(b, stored);
  if (element.isF16())
    return value.convert<arith::ExtFOp>(b.getF32Type());
  if (!element.isBF16())
    return stored;
  Term bits = value.convert<arith::BitcastOp>(b.getI16Type())
                  .convert<arith::ExtUIOp>(b.getI32Type());
  return (bits << 16).convert<arith::BitcastOp>(b.getF32Type());
}

static Value narrow(Emitter &b, Value held, Type element) {
  Term value(b, held);
  if (element.isF16())
    return value.convert<arith::TruncFOp>(element);
  if (!element.isBF16())
    return held;
  Term bits = value.convert<arith::BitcastOp>(b.getI32Type());
  return bits.apply<arith::ShRUIOp>(16)
      .convert<arith::TruncIOp>(b.getI16Type())
      .convert<arith::BitcastOp>(element);
}

/// The nearest 16-bit float to an f32, ties to even.
static Value roundTo(Emitter &b, Value held, Type element) {
  if (element.isF16())
    return widen(b, narrow(b, held, element));
  Term value(b, held);
  Term bits = value.convert<arith::BitcastOp>(b.getI32Type());
  Term rounded = (bits + (((bits >> 16) & 1) + 0x7fff)) & -0x10000;
  return value.isNan()
      .choose(0x7fc00000, rounded)
      .convert<arith::BitcastOp>(b.getF32Type());
}

Value roundVector(Emitter &b, Value vector, Type element) {
  Type held = getRegisterType(element);
  if (getElementTypeOrSelf(vector) != held)
    vector = Term(b, vector).convert<arith::TruncFOp>(held);
  return held == element ? vector : roundTo(b, vector, element);
}

Value widenIntegers(Emitter &b, Value vector, Type element, bool isUnsigned) {
  Term value(b, vector);
  if (value.isFloat() || getElementTypeOrSelf(vector) == element)
    return vector;
  if (isa<FloatType>(element))
    return isUnsigned ? value.convert<arith::UIToFPOp>(element)
                      : value.convert<arith::SIToFPOp>(element);
  return isUnsigned ? value.convert<arith::ExtUIOp>(element)
                    : value.convert<arith::ExtSIOp>(element);
}

static Value splat(Emitter &b, Value scalar, int64_t width) {
  return b.createOrFold<vector::BroadcastOp>(
      VectorType::get(width, scalar.getType()), scalar);
}

static Value loadScalar(Emitter &b, Value buffer, Index position) {
  return memref::LoadOp::create(b, buffer, position.get(b));
}

static Value getZeros(Emitter &b, Value buffer, int64_t width) {
  return makeConstant(b, VectorType::get(width, getElementTypeOrSelf(buffer)),
                      0);
}

bool isShortStride(Index step) {
  return step.is(-1) || step.is(2) || step.is(3) || step.is(4);
}

/// NEON has no masked loads or stores, so a tail moves one lane at a time.
static Values forActiveLanes(Emitter &b, const Lanes &lanes, ValueRange carried,
                             function_ref<Values(Index, ValueRange)> move) {
  Index count = max(min(lanes.active, lanes.width), 0);
  if (!count.getConstant())
    return b.loop(0, count, 1, carried, move);
  Values values(carried);
  for (int64_t lane = 0; lane < *count.getConstant(); ++lane)
    values = move(lane, values);
  return values;
}

static Value loadTail(Emitter &b, Value buffer, Index position,
                      const Lanes &lanes) {
  Value zeros = getZeros(b, buffer, lanes.width);
  auto type = cast<VectorType>(zeros.getType());
  if (!b.machine.isNeon)
    return vector::MaskedLoadOp::create(b, type, buffer, position.get(b),
                                        lanes.mask, zeros);
  auto insert = [&](Index lane, ValueRange sofar) -> Values {
    return {vector::InsertOp::create(b, loadScalar(b, buffer, position + lane),
                                     sofar[0], lane.fold(b))};
  };
  return b.choose(
      compare(b, arith::CmpIPredicate::sge, lanes.active, lanes.width),
      [&]() -> Values {
        return {vector::LoadOp::create(b, type, buffer, position.get(b))};
      },
      [&] { return forActiveLanes(b, lanes, zeros, insert); })[0];
}

static void storeTail(Emitter &b, Value vector, Value buffer, Index position,
                      const Lanes &lanes) {
  if (!b.machine.isNeon) {
    vector::MaskedStoreOp::create(b, buffer, position.get(b), lanes.mask,
                                  vector);
    return;
  }
  auto extract = [&](Index lane, ValueRange) -> Values {
    memref::StoreOp::create(b,
                            vector::ExtractOp::create(b, vector, lane.fold(b)),
                            buffer, (position + lane).get(b));
    return {};
  };
  b.branch(
      compare(b, arith::CmpIPredicate::sge, lanes.active, lanes.width),
      [&] { vector::StoreOp::create(b, vector, buffer, position.get(b)); },
      [&] { forActiveLanes(b, lanes, {}, extract); });
}

static Value loadStored(Emitter &b, Value buffer, Index position, Index step,
                        const Lanes &lanes) {
  auto type = VectorType::get(lanes.width, getElementTypeOrSelf(buffer));
  if (step.is(1) && lanes.mask)
    return loadTail(b, buffer, position, lanes);
  if (step.is(1))
    return vector::LoadOp::create(b, type, buffer, position.get(b));
  if (step.is(-1) && !lanes.mask) {
    Value rising = vector::LoadOp::create(
        b, type, buffer, (position - (lanes.width - 1)).get(b));
    return vector::ShuffleOp::create(
        b, rising, rising,
        llvm::to_vector(llvm::reverse(llvm::seq(lanes.width))));
  }
  if (isShortStride(step) && !lanes.mask && lanes.width > 1) {
    // The second load ends at the last element, since memory may end there.
    int64_t stride = estimate(step), half = lanes.width * stride / 2;
    auto wide = VectorType::get(half, type.getElementType());
    int64_t second = (lanes.width - 1) * stride + 1 - half;
    Value low = vector::LoadOp::create(b, wide, buffer, position.get(b));
    Value high =
        vector::LoadOp::create(b, wide, buffer, (position + second).get(b));
    SmallVector<int64_t> picks;
    for (int64_t at = 0; at < 2 * half; at += stride)
      picks.push_back(at < half ? at : half + at - second);
    return vector::ShuffleOp::create(b, low, high, picks);
  }
  // Scalar loads beat a hardware gather. Spare lanes repeat the last one.
  Values elements;
  for (int64_t lane = 0; lane < lanes.width; ++lane)
    elements.push_back(
        loadScalar(b, buffer, position + min(lane, lanes.active - 1) * step));
  return vector::FromElementsOp::create(b, type, elements);
}

Value loadVector(Emitter &b, Value buffer, Index position, Index step,
                 const Lanes &lanes) {
  if (step.getConstant())
    return widen(b, loadStored(b, buffer, position, step, lanes));
  // A dynamic step is most often that of a broadcast that did not happen.
  Type type = VectorType::get(lanes.width, getElementTypeOrSelf(buffer));
  auto choice = scf::IfOp::create(
      b, type, compare(b, arith::CmpIPredicate::eq, step, 1), true);
  for (Region *region : choice.getRegions()) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(&region->front());
    Index known = region == &choice.getThenRegion() ? 1 : step;
    scf::YieldOp::create(b, loadStored(b, buffer, position, known, lanes));
  }
  return widen(b, choice.getResult(0));
}

void storeVector(Emitter &b, Value vector, Value buffer, Index position,
                 Index step, const Lanes &lanes) {
  vector = narrow(b, vector, getElementTypeOrSelf(buffer));
  if (step.is(1) && lanes.mask) {
    storeTail(b, vector, buffer, position, lanes);
  } else if (step.is(1)) {
    vector::StoreOp::create(b, vector, buffer, position.get(b));
  } else {
    // Spare lanes go first, to the place that the last real one overwrites.
    for (int64_t lane = lanes.width; lane-- > 0;)
      memref::StoreOp::create(
          b, vector::ExtractOp::create(b, vector, lane), buffer,
          (position + min(lane, lanes.active - 1) * step).get(b));
  }
}

namespace {
/// A value across the lanes: `scalar + lane * step`, or else `vector`.
struct Spread {
  Value scalar;
  Index step;
  Value vector;

  bool isUniform() const { return scalar && step.is(0); }
};

class Vectorizer {
public:
  Vectorizer(Emitter &b, const Stage &stage, ArrayRef<Index> point,
             unsigned loop, const Lanes &lanes)
      : b(b), stage(stage), point(point), loop(loop), lanes(lanes) {}

  Values run();

private:
  Spread lookup(Value value) const { return values.lookup_or(value, {value}); }
  Value getVector(const Spread &value);
  Spread load(Value buffer, Index position, Index step);
  Spread gather(memref::LoadOp op);
  void check(CheckOp op);
  std::optional<Spread> computeLinear(Operation *op);
  std::optional<Spread> compareIndices(arith::CmpIOp op);
  Spread compute(Operation *op);

  Emitter &b;
  const Stage &stage;
  ArrayRef<Index> point;
  unsigned loop;
  const Lanes &lanes;
  DenseMap<Value, Spread> values;
};
} // namespace

Value Vectorizer::getVector(const Spread &value) {
  if (value.vector)
    return value.vector;
  Term base(b, splat(b, value.scalar, lanes.width));
  if (value.isUniform())
    return base;
  Term steps(
      b, arith::ConstantOp::create(
             b, b.getIndexVectorAttr(llvm::to_vector(llvm::seq(lanes.width)))));
  return base + steps * Term(b, splat(b, value.step.get(b), lanes.width));
}

Spread Vectorizer::load(Value buffer, Index position, Index step) {
  if (step.is(0))
    return {widen(b, loadScalar(b, buffer, position))};
  return {{}, 0, loadVector(b, buffer, position, step, lanes)};
}

Spread Vectorizer::gather(memref::LoadOp op) {
  Spread position = lookup(op.getIndices().front());
  if (position.scalar)
    return load(op.getMemRef(), {b, position.scalar}, position.step);
  Value mask =
      lanes.mask
          ? lanes.mask
          : makeConstant(b, VectorType::get(lanes.width, b.getI1Type()), 1);
  Value zeros = getZeros(b, op.getMemRef(), lanes.width);
  return {{},
          0,
          widen(b, vector::GatherOp::create(
                       b, cast<VectorType>(zeros.getType()), op.getMemRef(),
                       Index(0).get(b), position.vector, mask, zeros))};
}

/// The error has the values of the first lane that fails.
void Vectorizer::check(CheckOp op) {
  auto checkLane = [&](Value holds, Index lane) {
    SmallVector<Value> operands{holds};
    for (Value reported : op.getValues()) {
      Spread value = lookup(reported);
      operands.push_back(
          value.scalar
              ? (Index(b, value.scalar) + lane * value.step).get(b)
              : vector::ExtractOp::create(b, value.vector, lane.fold(b)));
    }
    b.clone(*op)->setOperands(operands);
  };
  Spread condition = lookup(op.getHolds());
  if (condition.scalar)
    return checkLane(condition.scalar, 0);
  Term passes(b, condition.vector);
  if (lanes.mask)
    passes = passes | !Term(b, lanes.mask);
  Term holds(b, vector::ReductionOp::create(b, vector::CombiningKind::AND,
                                            Value(passes)));
  b.branch(!holds, [&] {
    Term numbers(b, getVector({Index(0).get(b), 1}));
    Value first = vector::ReductionOp::create(
        b, vector::CombiningKind::MINUI,
        Value(passes.choose(double(lanes.width), numbers)));
    checkLane(holds, Index(b, first));
  });
}

/// Keeps an index linear, so that a load from it can be contiguous.
std::optional<Spread> Vectorizer::computeLinear(Operation *op) {
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op) ||
      !op->getResult(0).getType().isIndex())
    return std::nullopt;
  Spread lhs = lookup(op->getOperand(0)), rhs = lookup(op->getOperand(1));
  if (!lhs.scalar || !rhs.scalar)
    return std::nullopt;
  Index x(b, lhs.scalar), y(b, rhs.scalar);
  if (isa<arith::AddIOp>(op))
    return Spread{(x + y).get(b), lhs.step + rhs.step};
  if (isa<arith::SubIOp>(op))
    return Spread{(x - y).get(b), lhs.step - rhs.step};
  if (!lhs.isUniform() && !rhs.isUniform())
    return std::nullopt;
  return Spread{(x * y).get(b), lhs.step * y + rhs.step * x};
}

/// The stage's index that `value` is, perhaps as an i64, if that is one loop's
/// own index. Two such are small enough to subtract.
static Value getLoopIndex(const Stage &stage, Value value) {
  if (auto cast = value.getDefiningOp<arith::IndexCastOp>();
      cast && cast.getType().isInteger(64))
    value = cast.getIn();
  auto op = cast<kernel::StageOp>(stage.body->getParentOp());
  for (auto [index, argument] :
       llvm::zip(op.getIndices(),
                 stage.body->getArguments().drop_front(stage.inputs.size()))) {
    auto source = index.getDefiningOp<kernel::IndexOp>();
    if (argument == value && source.getStaticOffset()[0] == 0 &&
        llvm::all_of(source.getStaticStrides(),
                     [](int64_t stride) { return stride == 0 || stride == 1; }))
      return value;
  }
  return {};
}

/// A triangular mask, from 32-bit lanes and the distance to the diagonal.
std::optional<Spread> Vectorizer::compareIndices(arith::CmpIOp op) {
  Value left = getLoopIndex(stage, op.getLhs()),
        right = getLoopIndex(stage, op.getRhs());
  if (!left || !right || op.getPredicate() > arith::CmpIPredicate::sge)
    return std::nullopt;
  Spread moving = lookup(left), fixed = lookup(right);
  if (moving.isUniform() == fixed.isUniform())
    return std::nullopt;
  bool isSwapped = moving.isUniform();
  if (isSwapped)
    std::swap(moving, fixed);
  Index distance = Index(b, fixed.scalar) - Index(b, moving.scalar);
  Value steps = arith::ConstantOp::create(
      b, b.getI32VectorAttr(llvm::to_vector(llvm::seq(int32_t(lanes.width)))));
  Value diagonal =
      splat(b,
            b.createOrFold<arith::IndexCastOp>(
                b.getI32Type(), min(max(distance, -1), lanes.width).get(b)),
            lanes.width);
  if (isSwapped)
    std::swap(steps, diagonal);
  return Spread{
      {}, 0, arith::CmpIOp::create(b, op.getPredicate(), steps, diagonal)};
}

/// `op` on registers that hold its operands.
static Value apply(Emitter &b, Operation *op, ValueRange operands,
                   std::optional<int64_t> width) {
  Type element = op->getResult(0).getType(), held = getRegisterType(element);
  if (auto constant = dyn_cast<arith::ConstantOp>(op);
      constant && held != element)
    return makeConstant(
        b, held, cast<FloatAttr>(constant.getValue()).getValueAsDouble());

  if (isa<arith::BitcastOp>(op)) {
    Term stored(b, narrow(b, operands.front(), op->getOperand(0).getType()));
    return widen(b, stored.convert<arith::BitcastOp>(element));
  }

  Value result = operands.empty() ? Value() : operands.front();
  if (!isa<arith::ExtFOp, arith::TruncFOp>(op) ||
      getElementTypeOrSelf(result) != held) {
    Operation *clone = b.clone(*op);
    clone->setOperands(operands);
    result = clone->getResult(0);
    result.setType(width ? VectorType::get(*width, held) : held);
  }
  return held == element || isa<arith::SelectOp>(op)
             ? result
             : roundTo(b, result, element);
}

Spread Vectorizer::compute(Operation *op) {
  if (auto indirect = dyn_cast<memref::LoadOp>(op))
    return gather(indirect);
  if (std::optional<Spread> linear = computeLinear(op))
    return *linear;
  if (auto comparison = dyn_cast<arith::CmpIOp>(op))
    if (std::optional<Spread> mask = compareIndices(comparison))
      return *mask;

  bool isUniform = llvm::all_of(op->getOperands(), [&](Value value) {
    return lookup(value).isUniform();
  });
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value value) {
    return isUniform ? lookup(value).scalar : getVector(lookup(value));
  });
  if (isUniform)
    return {apply(b, op, operands, std::nullopt)};
  return {{}, 0, apply(b, op, operands, lanes.width)};
}

Values Vectorizer::run() {
  auto read = [&](const View &view) -> Spread {
    Index position = view.locate(point),
          step = loop < point.size() ? view.strides[loop] : 0;
    return view.buffer ? load(view.buffer, position, step)
                       : Spread{position.get(b), step};
  };
  if (!stage.body)
    return {widenIntegers(b, getVector(read(stage.inputs.front())),
                          getRegisterType(stage.getOutput().getElementType()),
                          stage.inputs.front().isUnsigned)};

  for (auto [argument, view] :
       llvm::zip(stage.body->getArguments(),
                 llvm::concat<const View>(stage.inputs, stage.indices)))
    values[argument] = read(view);
  // A 16-bit scalar from outside is not in a register's form yet.
  auto admit = [&](Value value) {
    if (value.getParentBlock() != stage.body && isa<FloatType>(value.getType()))
      values[value] = {widen(b, value)};
  };
  ValueRange yielded = stage.body->getTerminator()->getOperands();
  llvm::for_each(yielded, admit);
  for (Operation &op : stage.body->without_terminator()) {
    llvm::for_each(op.getOperands(), admit);
    if (auto assertion = dyn_cast<CheckOp>(op)) {
      check(assertion);
    } else {
      Spread result = compute(&op);
      values[op.getResult(0)] = result;
    }
  }
  return llvm::map_to_vector<4>(
      yielded, [&](Value value) { return getVector(lookup(value)); });
}

Values evaluate(Emitter &b, const Stage &stage, ArrayRef<Index> point,
                unsigned loop, const Lanes &lanes) {
  return Vectorizer(b, stage, point, loop, lanes).run();
}

Values getIdentities(Emitter &b, const Stage &stage, int64_t width,
                     size_t count) {
  Values once, all;
  for (TypedAttr identity : stage.identities)
    once.push_back(
        splat(b, widen(b, arith::ConstantOp::create(b, identity)), width));
  while (count-- > 0)
    all.append(once);
  return all;
}

/// The combiner's results for one result's accumulators in `lhs` and `rhs`.
static Values applyCombiner(Emitter &b, Block &combiner, ValueRange lhs,
                            ValueRange rhs) {
  // Eager does not order -0.0 and +0.0 either, and doing so is slow.
  Term x(b, lhs.front()), y(b, rhs.front());
  Operation *only = kernel::getCombiningOp(combiner);
  if (isa_and_present<arith::MaximumFOp>(only))
    return {y.isNan().choose(y, (y > x).choose(y, x))};
  if (isa_and_present<arith::MinimumFOp>(only))
    return {y.isNan().choose(y, (y < x).choose(y, x))};

  int64_t width = cast<VectorType>(x.getType()).getNumElements();
  IRMapping vectors;
  vectors.map(combiner.getArguments(), llvm::concat<Value>(lhs, rhs));
  auto getVectors = [&](Operation &user) {
    return llvm::map_to_vector<4>(user.getOperands(), [&](Value value) {
      return vectors.contains(value) ? vectors.lookup(value)
                                     : splat(b, widen(b, value), width);
    });
  };
  for (Operation &op : combiner.without_terminator())
    vectors.map(op.getResult(0),
                op.getNumOperands() == 0
                    ? splat(b, apply(b, &op, {}, std::nullopt), width)
                    : apply(b, &op, getVectors(op), width));
  return getVectors(*combiner.getTerminator());
}

Values combine(Emitter &b, const Stage &stage, ValueRange lhs, ValueRange rhs) {
  Values merged;
  for (size_t count = stage.outputs.size(); merged.size() < lhs.size();)
    merged.append(applyCombiner(b, *stage.combiner,
                                lhs.slice(merged.size(), count),
                                rhs.slice(merged.size(), count)));
  return merged;
}

} // namespace tenon::cpu
