// One word at a time, as eager draws them.

#include "Evaluation.h"

#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;

namespace tenon::interpreter {

namespace {
class Generator {
public:
  explicit Generator(int64_t seed);
  explicit Generator(const Tensor &tensor) {
    for (int64_t field = 0; field < generator::kSize; ++field)
      state[field] = tensor[field].getInteger();
  }
  Tensor save(Evaluation &e) const {
    return e.generate(generator::kSize,
                      [&](Point point) { return int64_t(state[point[0]]); });
  }

  uint32_t drawWord();
  uint64_t drawTwoWords() {
    uint64_t high = drawWord();
    return high << 32 | drawWord();
  }
  double drawUniform(bool isF64) {
    return isF64 ? std::ldexp(drawTwoWords() % (uint64_t(1) << 53), -53)
                 : std::ldexp(drawWord() % (1 << 24), -24);
  }
  double drawNormal();

private:
  std::array<uint64_t, generator::kSize> state{};
};
} // namespace

static constexpr uint64_t kIsSeeded = uint64_t(1) << 32;
static constexpr double kTurn = 2 * std::numbers::pi;

Generator::Generator(int64_t seed) {
  state[generator::kSeed] = seed;
  state[generator::kLeft] = kIsSeeded | 1;
  uint32_t word = seed;
  for (uint32_t place = 0; place < generator::kWordCount; ++place) {
    state[generator::kWords + place] = word;
    word = 1812433253 * (word ^ word >> 30) + place + 1;
  }
}

uint32_t Generator::drawWord() {
  constexpr uint32_t count = generator::kWordCount;
  uint64_t *words = &state[generator::kWords];
  uint32_t used = count + 1 - uint32_t(state[generator::kLeft]);
  if (used >= count) {
    for (uint32_t place = 0; place < count; ++place) {
      uint32_t mixed = (words[place] & 0x80000000) |
                       (words[(place + 1) % count] & 0x7fffffff);
      words[place] = uint32_t(words[(place + 397) % count]) ^ mixed >> 1 ^
                     (mixed % 2 ? 0x9908b0df : 0);
    }
    used = 0;
  }
  uint32_t word = words[used];
  state[generator::kNext] = used + 1;
  state[generator::kLeft] = kIsSeeded | (count - used);
  word ^= word >> 11;
  word ^= word << 7 & 0x9d2c5680;
  word ^= word << 15 & 0xefc60000;
  return word ^ word >> 18;
}

double Generator::drawNormal() {
  uint64_t &spare = state[generator::kSpareNormal];
  if (std::exchange(state[generator::kHasSpareNormal], 0))
    return llvm::bit_cast<double>(std::exchange(spare, 0));
  double angle = kTurn * drawUniform(/*isF64=*/true);
  double radius = std::sqrt(-2 * std::log1p(-drawUniform(/*isF64=*/true)));
  spare = llvm::bit_cast<uint64_t>(radius * std::sin(angle));
  state[generator::kHasSpareNormal] = 1;
  return radius * std::cos(angle);
}

static void fill(const Tensor &result, function_ref<Element()> draw) {
  for (int64_t position = 0; position < result.getCount(); ++position)
    result.set(position, draw());
}

static void draw(Evaluation &, RandOp, Generator &source,
                 const Tensor &result) {
  fill(result,
       [&] { return source.drawUniform(result.dtype == TenonFloat64); });
}

static void draw(Evaluation &, RandnOp op, Generator &source,
                 const Tensor &result) {
  constexpr int64_t block = generator::kNormalBlock, half = block / 2;
  int64_t count = result.getCount();
  if (op.getPairwise() || count < block)
    return fill(result, [&] { return source.drawNormal(); });
  bool isF64 = result.dtype == TenonFloat64;
  auto drawBlock = [&](int64_t begin) {
    std::array<double, block> uniform{};
    for (double &each : uniform)
      each = source.drawUniform(isF64);
    for (int64_t pair = 0; pair < half; ++pair) {
      double radius = std::sqrt(-2 * std::log(1 - uniform[pair]));
      double angle = kTurn * uniform[half + pair];
      result.set(begin + pair, radius * std::cos(angle));
      result.set(begin + half + pair, radius * std::sin(angle));
    }
  };
  for (int64_t begin = 0; begin + block <= count; begin += block)
    drawBlock(begin);
  if (count % block == 0)
    return;
  for (int64_t skipped = 0; skipped < count % block; ++skipped)
    source.drawUniform(isF64);
  drawBlock(count - block);
}

static void draw(Evaluation &e, RandintOp op, Generator &source,
                 const Tensor &result) {
  int64_t low = e.get(op.getLow()).item().getInteger(),
          high = e.get(op.getHigh()).item().getInteger();
  if (!e.require(low < high, "has an empty range", TenonValueError))
    return;
  uint64_t range = uint64_t(high) - uint64_t(low);
  fill(result, [&] {
    uint64_t bits = range < uint64_t(generator::kWideRange)
                        ? source.drawWord()
                        : source.drawTwoWords();
    return int64_t(low + bits % range);
  });
}

static void draw(Evaluation &e, BernoulliOp op, Generator &source,
                 const Tensor &result) {
  double probability = e.get(op.getProbability()).item().getDouble();
  e.require(0 <= probability && probability <= 1,
            "has a probability that is not from 0 to 1", TenonValueError);
  fill(result,
       [&] { return source.drawUniform(/*isF64=*/true) < probability; });
}

static void draw(Evaluation &e, RandpermOp, Generator &source,
                 const Tensor &result) {
  int64_t count = result.getCount(), next = 0;
  if (!e.require(count <= generator::kMaxPermutation, "has too many elements"))
    return;
  fill(result, [&] { return next++; });
  for (int64_t place = 0; place + 1 < count; ++place) {
    int64_t other = place + source.drawWord() % (count - place);
    Element own = result[place];
    result.set(place, result[other]);
    result.set(other, own);
  }
}

bool evaluateRandom(Evaluation &e) {
  TypeSwitch<Operation *>(e.op)
      .Case([&](SeedOp op) {
        e.yield(Generator(e.get(op.getSeed()).item().getInteger()).save(e));
      })
      .Case<RandOp, RandnOp, RandintOp, BernoulliOp, RandpermOp>([&](auto op) {
        Generator source(e.get(op.getState()));
        Tensor result =
            e.allocate(toDtype(op.getResult().getType()),
                       e.getList(op.getStaticSizes(), op.getSizes()));
        if (!e.error)
          draw(e, op, source, result);
        e.yield(source.save(e));
        e.yield(result);
      });
  return !e.results.empty();
}

} // namespace tenon::interpreter
