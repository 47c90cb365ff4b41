#include "Fragments.h"
#include "TileMatmul.h"

using namespace mlir;

namespace tenon::cuda {

int64_t MmaMatmul::countLines(const OperandTile &tile) const {
  int64_t down = lhs.lines > kFragmentRows ? 2 : 1;
  return tile.lines / (&tile == &lhs ? down : kThreads / kWarpSize / down);
}

Index MmaMatmul::getFirstLine(const OperandTile &tile) const {
  Index warp = b.getThread() / kWarpSize;
  int64_t across = rhs.lines / countLines(rhs);
  return (&tile == &lhs ? warp / across : warp % across) * countLines(tile);
}

Values MmaMatmul::multiply(Index step, ValueRange accumulators) const {
  Values result(accumulators);
  for (int64_t k = 0; k < pipeline.stepLength;
       k += getFragmentK(lhs.shared.element)) {
    auto loadAll = [&](const OperandTile &tile) {
      SmallVector<Values> fragments;
      Index first = getFirstLine(tile);
      for (int64_t line = 0; line < countLines(tile); line += kFragmentRows)
        fragments.push_back(loadFragment(b, tile, step, first + line, k));
      return fragments;
    };
    SmallVector<Values> rows = loadAll(lhs), columns = loadAll(rhs);
    MutableArrayRef<Value> next = result;
    for (const Values &left : rows) {
      for (const Values &right : columns) {
        multiplyFragments(b, lhs.shared.element, left, right, next);
        next = next.drop_front(2 * kFragmentResults);
      }
    }
  }
  return result;
}

void MmaMatmul::store(ValueRange accumulators, const Memory &tile,
                      int64_t pitch) const {
  storeFragments(b, accumulators, countLines(rhs), tile, pitch,
                 getFirstLine(lhs) * pitch + getFirstLine(rhs));
}

} // namespace tenon::cuda
