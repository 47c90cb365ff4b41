// Each op takes words from a `structured.mersenne_twister`. What it makes of
// them is elementwise, and so fuses with its users.

#include "Lowering.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "tenon/Dialect/Structured/Ops.h"
#include "tenon/Support/MersenneTwister.h"

#include <numbers>

using namespace mlir;
using enum arith::CmpIPredicate;

namespace tenon {

static constexpr int64_t kIsSeeded = int64_t(1) << 32;

static Term toInteger(Lowering &b, Index index) {
  return Term(b, index.get(b)).convert<arith::IndexCastOp>(b.getI64Type());
}

static Index toIndex(Lowering &b, Term integer) {
  return {b, Value(integer.convert<arith::IndexCastOp>(b.getIndexType()))};
}

static Planes sliceVector(Lowering &b, const Planes &vector, Index begin,
                          Index count) {
  return vector.with({count}, [&](Value part) -> Value {
    return tensor::ExtractSliceOp::create(b, part, begin.fold(b), count.fold(b),
                                          Index(1).fold(b));
  });
}

static Planes concatVectors(Lowering &b, const Planes &lhs, const Planes &rhs) {
  if (lhs.sizes[0].is(0) || rhs.sizes[0].is(0))
    return lhs.sizes[0].is(0) ? rhs : lhs;
  return {{tensor::ConcatOp::create(b, 0, {lhs.parts[0], rhs.parts[0]})},
          {lhs.sizes[0] + rhs.sizes[0]},
          lhs.dtype};
}

namespace {
/// Draws vectors for one op, and keeps the generator's state.
class Draws {
public:
  template <typename Op>
  Draws(Lowering &b, Op op)
      : b(b), sizes(b.getList(op.getStaticSizes(), op.getSizes())),
        state(b.get(op.getState())) {
    b.requireValid(sizes);
    b.requireCountable(sizes);
  }

  Index getCount() const { return product(sizes); }
  LogicalResult finish(const Planes &vector) {
    return b.replace({state, b.reshape(vector, sizes)});
  }

  Planes takeWords(Index count, Value below = {});
  Planes takeUniform(Index count, Type dtype);
  Planes takeNormalBlocks(Index count, Type dtype);
  Planes takeNormalPairs(Index count, Type dtype);

private:
  Term read(Index field) { return {b, b.extract(state, field)[0]}; }
  /// `rule` takes the position of a field, and its old value.
  void update(function_ref<Term(Index, Term)> rule);
  Planes transformBlocks(const Planes &uniform);

  Lowering &b;
  Indices sizes;
  Planes state;
};
} // namespace

void Draws::update(function_ref<Term(Index, Term)> rule) {
  state = b.map(state.sizes, state.dtype, b.read(state, state.sizes),
                [&](ValueRange old) -> Parts {
                  return {rule(b.getLoopIndex(0), {b, old[0]})};
                });
}

Planes Draws::takeWords(Index count, Value below) {
  using namespace generator;
  Type word = b.getI32Type();
  Planes packed = b.map({kWordCount + 1}, word, {}, [&](ValueRange) -> Parts {
    Index place = b.getLoopIndex(0);
    Term used = -read(kLeft) + double(kWordCount + 1);
    return {Term(b, compare(b, eq, place, kWordCount))
                .choose(used, read(place + kWords))
                .convert<arith::TruncIOp>(word)};
  });
  auto [known, dynamic] = decomposeMixedValues(foldAll(b, count));
  auto twister = structured::MersenneTwisterOp::create(
      b, packed.parts[0].getType(),
      RankedTensorType::get(known, below ? b.getI8Type() : word),
      packed.parts[0], below, dynamic, known);
  packed.parts = {twister.getNext()};
  update([&](Index field, Term old) {
    auto unpack = [&](Index place) {
      return Term(b, b.extract(packed, place)[0])
          .convert<arith::ExtUIOp>(b.getI64Type());
    };
    Index place = min(max(field - kWords, 0), kWordCount - 1);
    Term used = unpack(kWordCount), fresh = old;
    for (auto [position, value] : std::array<std::pair<Index, Term>, 3>{
             {{kLeft, -used + double(kIsSeeded + kWordCount + 1)},
              {kNext, used},
              {place + kWords, unpack(place)}}})
      fresh = Term(b, compare(b, eq, field, position)).choose(value, fresh);
    return Term(b, compare(b, eq, count, 0)).choose(old, fresh);
  });
  return {{twister.getResult()}, {count}, below ? b.getI1Type() : word};
}

Planes Draws::takeUniform(Index count, Type dtype) {
  int64_t step = dtype.isF64() ? 2 : 1;
  Planes words = b.reshape(takeWords(count * step), {count, step});
  Inputs inputs;
  for (int64_t word = 0; word < step; ++word)
    inputs.push_back({words.parts[0],
                      {b.getAffineDimExpr(0), b.getAffineConstantExpr(word)}});
  return b.map(count, dtype, inputs, [&](ValueRange own) -> Parts {
    Term first(b, own[0]);
    if (step == 1)
      return {(first & 0xffffff).convert<arith::SIToFPOp>(dtype) * 0x1p-24};
    return {twister::getFraction(twister::joinWords(first, {b, own[1]}))
                .convert<arith::SIToFPOp>(dtype) *
            0x1p-53};
  });
}

/// The Box-Muller transform: the first or the second number of a pair.
static Term makeNormal(Term logarithm, Term turns, Term isFirst) {
  Term angle = turns * (2 * std::numbers::pi);
  return (logarithm * -2).apply<math::SqrtOp>() *
         isFirst.choose(angle.apply<math::CosOp>(), angle.apply<math::SinOp>());
}

Planes Draws::transformBlocks(const Planes &uniform) {
  constexpr int64_t block = generator::kNormalBlock;
  Planes halves = b.reshape(uniform, {uniform.sizes[0] / block, 2, block / 2});
  Inputs inputs(2, {halves.parts[0], b.getLoops(0, 3)});
  for (auto [half, input] : llvm::enumerate(inputs))
    input.indices[1] = b.getAffineConstantExpr(int64_t(half));
  auto transform = [&](ValueRange own) -> Parts {
    Term first(b, own[0]);
    return {makeNormal((first.like(1) - first).apply<math::LogOp>(),
                       {b, own[1]}, {b, compare(b, eq, b.getLoopIndex(1), 0)})};
  };
  return b.reshape(b.map(halves.sizes, uniform.dtype, inputs, transform),
                   uniform.sizes);
}

/// Where blocks do not fill `count`, one more overwrites the last elements.
Planes Draws::takeNormalBlocks(Index count, Type dtype) {
  constexpr int64_t block = generator::kNormalBlock;
  Index extra = min(count % block, 1) * block;
  Planes uniform = takeUniform(count + extra, dtype);
  Planes whole =
      transformBlocks(sliceVector(b, uniform, 0, count / block * block));
  if (extra.is(0))
    return whole;
  return concatVectors(b, sliceVector(b, whole, 0, count - extra),
                       transformBlocks(sliceVector(b, uniform, count, extra)));
}

Planes Draws::takeNormalPairs(Index count, Type dtype) {
  using namespace generator;
  Type f64 = b.getF64Type();
  Index spares = select(b, read(kHasSpareNormal).ne(0), min(count, 1), 0);
  Index pairs = ceilDiv(count - spares, 2);
  Planes uniform = b.reshape(takeUniform(pairs * 2, f64), {pairs, 2});
  Planes fresh = b.map({pairs, 2}, f64, {}, [&](ValueRange) -> Parts {
    auto own = [&](Index place) {
      return Term(b, b.extract(uniform, {b.getLoopIndex(0), place})[0]);
    };
    return {makeNormal((-own(1)).apply<math::Log1pOp>(), own(0),
                       {b, compare(b, eq, b.getLoopIndex(1), 0)})};
  });
  Planes spare = b.map({1}, f64, {}, [&](ValueRange) -> Parts {
    return {read(kSpareNormal).convert<arith::BitcastOp>(f64)};
  });
  Planes all = concatVectors(b, spare, b.reshape(fresh, pairs * 2));
  update([&](Index field, Term old) {
    Term isLeft = toInteger(b, (count - spares) % 2);
    Term last = Term(b, b.extract(all, pairs * 2)[0])
                    .convert<arith::BitcastOp>(b.getI64Type());
    Term updated =
        Term(b, compare(b, eq, field, kHasSpareNormal))
            .choose(isLeft, Term(b, compare(b, eq, field, kSpareNormal))
                                .choose(last * isLeft, old));
    return Term(b, compare(b, eq, count, 0)).choose(old, updated);
  });
  return b.cast(sliceVector(b, all, 1 - spares, count), dtype);
}

static LogicalResult lowerRand(Lowering &b, RandOp op) {
  Draws draws(b, op);
  return draws.finish(
      draws.takeUniform(draws.getCount(), getDtype(op.getResult())));
}

static LogicalResult lowerRandn(Lowering &b, RandnOp op) {
  Draws draws(b, op);
  Type dtype = getDtype(op.getResult());
  Index count = draws.getCount();
  if (op.getPairwise())
    return draws.finish(draws.takeNormalPairs(count, dtype));
  Index few =
      select(b, compare(b, slt, count, generator::kNormalBlock), count, 0);
  if (count.getConstant())
    return draws.finish(few.is(0) ? draws.takeNormalBlocks(count, dtype)
                                  : draws.takeNormalPairs(count, dtype));
  // One of the two is empty.
  Planes pairs = draws.takeNormalPairs(few, dtype);
  return draws.finish(
      concatVectors(b, pairs, draws.takeNormalBlocks(count - few, dtype)));
}

static LogicalResult lowerRandint(Lowering &b, RandintOp op) {
  Draws draws(b, op);
  Term low(b, b.getNumber(op.getLow())[0]),
      high(b, b.getNumber(op.getHigh())[0]), range = high - low;
  b.require(low < high, "has an empty range");
  Term isNarrow = range.unsignedLess(double(generator::kWideRange));
  Index count = draws.getCount(), step = select(b, isNarrow, 1, 2);
  Planes words = draws.takeWords(count * step);
  return draws.finish(b.map(count, low.getType(), {}, [&](ValueRange) -> Parts {
    auto own = [&](Index place) {
      return Term(b, b.extract(words, b.getLoopIndex(0) * step + place)[0]);
    };
    Term bits = twister::joinWords(isNarrow.choose(0, own(0)), own(step - 1));
    return {low + bits.apply<arith::RemUIOp>(range.eq(0).choose(1, range))};
  }));
}

static LogicalResult lowerBernoulli(Lowering &b, BernoulliOp op) {
  Draws draws(b, op);
  Term probability(b, b.getNumber(op.getProbability())[0]);
  b.require((probability >= 0) & (probability <= 1),
            "has a probability that is not from 0 to 1");
  Term below = (probability * 0x1p53)
                   .apply<math::CeilOp>()
                   .convert<arith::FPToSIOp>(b.getI64Type());
  return draws.finish(draws.takeWords(draws.getCount(), below));
}

/// The shuffle of Fisher and Yates.
static LogicalResult lowerRandperm(Lowering &b, RandpermOp op) {
  Draws draws(b, op);
  Index count = draws.getCount(), swaps = max(count - 1, 0);
  b.requireAtMost(count, generator::kMaxPermutation, "has too many elements");
  Planes words = draws.takeWords(swaps);
  Planes list = b.map(count, b.getI64Type(), {}, [&](ValueRange) -> Parts {
    return {toInteger(b, b.getLoopIndex(0))};
  });
  auto swap = [&](ArrayRef<Index> at, ValueRange sofar) -> Parts {
    Term word = Term(b, b.extract(words, at)[0])
                    .convert<arith::ExtUIOp>(b.getI64Type());
    return {b.swapElements(sofar[0], at,
                           at[0] + toIndex(b, word) % (count - at[0]))};
  };
  if (!swaps.is(0))
    list.parts = b.loops(swaps, {}, list.parts, swap);
  return draws.finish(list);
}

static LogicalResult lowerSeed(Lowering &b, SeedOp op) {
  using namespace generator;
  Planes seed = b.get(op.getSeed());
  auto start = [&](ValueRange own) -> Parts {
    Term given(b, own[0]), value = given.like(0);
    for (auto [field, first] : std::array<std::pair<int64_t, Term>, 3>{
             {{kSeed, given},
              {kLeft, given.likeBits(kIsSeeded | 1)},
              {kWords, given & double(UINT32_MAX)}}})
      value = Term(b, compare(b, eq, b.getLoopIndex(0), field))
                  .choose(first, value);
    return {value};
  };
  Planes state = b.map({kSize}, seed.dtype, b.read(seed, {}), start);
  auto extend = [&](ArrayRef<Index> at, ValueRange sofar) -> Parts {
    Index place = at[0] + kWords;
    Term word(b, tensor::ExtractOp::create(b, sofar[0], place.get(b)));
    word = (word ^ (word >> 30)) * 1812433253 + toInteger(b, at[0] + 1);
    return {tensor::InsertOp::create(b, word & double(UINT32_MAX), sofar[0],
                                     (place + 1).get(b))};
  };
  state.parts = b.loops({kWordCount - 1}, {}, state.parts, extend);
  return b.replace(state);
}

void addRandomLowerings(LoweringSet &set) {
  set.add(lowerSeed).add(lowerRand).add(lowerRandn).add(lowerRandint);
  set.add(lowerBernoulli).add(lowerRandperm);
}

} // namespace tenon
