#include "TileMatmul.h"

#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cuda {

/// The elements along K that a thread holds in registers at once.
static constexpr int64_t kUnrolling = 4;

static int64_t getWidth(const OperandTile &tile) {
  int64_t most = tile.isKMajor
                     ? kUnrolling
                     : std::min(kUnrolling, tile.lines / FmaMatmul::kSide);
  return std::min(tile.shared.getVectorWidth(), most);
}

/// One of this thread's lines. Neighbours read neighbouring vectors, or
/// neighbouring lines, to avoid bank conflicts.
Index FmaMatmul::getLine(const OperandTile &tile, int64_t number) const {
  Index own = &tile == &lhs ? b.getThread() / kSide : b.getThread() % kSide;
  int64_t run = tile.isKMajor ? 1 : getWidth(tile);
  return (own + number / run * kSide) * run + number % run;
}

/// By line, and then along K.
SmallVector<Values> FmaMatmul::load(const OperandTile &tile, Index step,
                                    Index k, Type type) const {
  int64_t count = tile.lines / kSide, width = getWidth(tile);
  SmallVector<Values> elements(count, Values(kUnrolling));
  for (int64_t line = 0; line < count; line += tile.isKMajor ? 1 : width) {
    for (int64_t inner = 0; inner < kUnrolling;
         inner += tile.isKMajor ? width : 1) {
      Values run =
          b.load(tile.shared, tile.locate(step, getLine(tile, line), k + inner),
                 width);
      for (auto [offset, value] : llvm::enumerate(run))
        (tile.isKMajor ? elements[line][inner + offset]
                       : elements[line + offset][inner]) =
            value.getType() == type ? value
                                    : arith::ExtFOp::create(b, type, value);
    }
  }
  return elements;
}

Values FmaMatmul::multiply(Index step, ValueRange accumulators) const {
  Type type = accumulators.front().getType();
  return b.loop(0, pipeline.stepLength, kUnrolling, accumulators,
                [&](Index k, ValueRange sofar) {
                  SmallVector<Values> rows = load(lhs, step, k, type),
                                      columns = load(rhs, step, k, type);
                  Values next(sofar);
                  for (int64_t inner = 0; inner < kUnrolling; ++inner) {
                    Value *accumulator = next.begin();
                    for (const Values &row : rows)
                      for (const Values &column : columns) {
                        *accumulator = math::FmaOp::create(
                            b, row[inner], column[inner], *accumulator);
                        ++accumulator;
                      }
                  }
                  return next;
                });
}

void FmaMatmul::store(ValueRange accumulators, const Memory &tile,
                      int64_t pitch) const {
  int64_t columns = rhs.lines / kSide;
  int64_t width =
      rhs.isKMajor ? 1 : std::min(getWidth(rhs), tile.getVectorWidth());
  for (int64_t index = 0; index < int64_t(accumulators.size()); index += width)
    b.store(tile,
            getLine(lhs, index / columns) * pitch +
                getLine(rhs, index % columns),
            accumulators.slice(index, width));
}

} // namespace tenon::cuda
