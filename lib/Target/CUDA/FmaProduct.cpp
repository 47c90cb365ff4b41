#include "TileProduct.h"

#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cuda {

/// The depth that a thread holds in registers at once.
static constexpr int64_t kDepth = 4;

static int64_t getWidth(const OperandTile &tile) {
  return std::min(tile.shared.getVectorWidth(), kDepth);
}

/// One of this thread's lines. Neighbours read neighbouring vectors, or
/// neighbouring lines, so that they meet in no bank.
Index FmaProduct::getLine(const OperandTile &tile, int64_t number) const {
  Index own = &tile == &lhs ? b.getThread() / kSide : b.getThread() % kSide;
  int64_t run = tile.isAlongDepth ? 1 : getWidth(tile);
  return (own + number / run * kSide) * run + number % run;
}

/// By line, and then by depth.
SmallVector<Values> FmaProduct::load(const OperandTile &tile, Index step,
                                     Index depth, Type type) const {
  int64_t count = tile.lines / kSide, width = getWidth(tile);
  SmallVector<Values> elements(count, Values(kDepth));
  for (int64_t line = 0; line < count; line += tile.isAlongDepth ? 1 : width) {
    for (int64_t deeper = 0; deeper < kDepth;
         deeper += tile.isAlongDepth ? width : 1) {
      Values run =
          b.load(tile.shared,
                 tile.locate(step, getLine(tile, line), depth + deeper), width);
      for (auto [offset, value] : llvm::enumerate(run))
        (tile.isAlongDepth ? elements[line][deeper + offset]
                           : elements[line + offset][deeper]) =
            value.getType() == type ? value
                                    : arith::ExtFOp::create(b, type, value);
    }
  }
  return elements;
}

Values FmaProduct::multiply(Index step, ValueRange totals) const {
  Type type = totals.front().getType();
  return b.loop(
      0, pipeline.depth, kDepth, totals, [&](Index depth, ValueRange sofar) {
        SmallVector<Values> rows = load(lhs, step, depth, type),
                            columns = load(rhs, step, depth, type);
        Values next(sofar);
        for (int64_t deeper = 0; deeper < kDepth; ++deeper) {
          Value *total = next.begin();
          for (const Values &row : rows)
            for (const Values &column : columns) {
              *total =
                  math::FmaOp::create(b, row[deeper], column[deeper], *total);
              ++total;
            }
        }
        return next;
      });
}

void FmaProduct::store(ValueRange totals, const Memory &tile,
                       int64_t pitch) const {
  int64_t columns = rhs.lines / kSide;
  int64_t width =
      rhs.isAlongDepth ? 1 : std::min(getWidth(rhs), tile.getVectorWidth());
  for (int64_t index = 0; index < int64_t(totals.size()); index += width)
    b.store(tile,
            getLine(lhs, index / columns) * pitch +
                getLine(rhs, index % columns),
            totals.slice(index, width));
}

} // namespace tenon::cuda
