#include "Fragments.h"
#include "TileMatmul.h"

using namespace mlir;

namespace tenon::cuda {

Index MmaMatmul::getFirstLine(const OperandTile &tile) const {
  Index warp = b.getThread() / kWarpSize;
  return (&tile == &lhs ? warp / 2 : warp % 2) * (tile.lines / 2);
}

Values MmaMatmul::multiply(Index step, ValueRange accumulators) const {
  Values result(accumulators);
  for (int64_t k = 0; k < pipeline.stepLength;
       k += getFragmentK(lhs.shared.element)) {
    auto loadAll = [&](const OperandTile &tile) {
      SmallVector<Values> fragments;
      Index first = getFirstLine(tile);
      for (int64_t line = 0; line < tile.lines / 2; line += kFragmentRows)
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
  Index lane = b.getThread() % kWarpSize;
  Index first =
      (getFirstLine(lhs) + lane / 4) * pitch + getFirstLine(rhs) + lane % 4 * 2;
  int64_t across = rhs.lines / 2 / kFragmentColumns;
  for (int64_t pair = 0; 2 * pair < int64_t(accumulators.size()); ++pair) {
    int64_t fragment = pair / 2,
            row = fragment / across * kFragmentRows + pair % 2 * 8;
    b.store(tile, first + (row * pitch + fragment % across * kFragmentColumns),
            accumulators.slice(2 * pair, 2));
  }
}

} // namespace tenon::cuda
