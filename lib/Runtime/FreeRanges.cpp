#include "tenon/Runtime/FreeRanges.h"

#include <algorithm>

namespace tenon::runtime {

void FreeRanges::insert(Range range) {
  if (range.size == 0)
    return;
  byStart.emplace(range.start, range.size);
  bySize.emplace(range.size, range.start);
  total += range.size;
}

int64_t FreeRanges::erase(int64_t start) {
  auto range = byStart.extract(start);
  if (!range)
    return 0;
  bySize.erase({range.mapped(), start});
  total -= range.mapped();
  return range.mapped();
}

void FreeRanges::add(Range range) {
  int64_t before = takeEndingAt(range.start),
          after = erase(range.start + range.size);
  insert({range.start - before, before + range.size + after});
}

std::optional<int64_t> FreeRanges::take(int64_t size) {
  auto fit = bySize.lower_bound({size, 0});
  if (fit == bySize.end())
    return std::nullopt;
  int64_t start = fit->second;
  insert({start + size, erase(start) - size});
  return start;
}

FreeRanges::Range FreeRanges::takeFromLargest(int64_t most) {
  int64_t start = bySize.rbegin()->second, size = erase(start),
          kept = std::max<int64_t>(size - most, 0);
  insert({start, kept});
  return {start + kept, size - kept};
}

int64_t FreeRanges::takeEndingAt(int64_t end) {
  auto next = byStart.lower_bound(end);
  if (next == byStart.begin())
    return 0;
  auto [start, size] = *std::prev(next);
  return start + size == end ? erase(start) : 0;
}

} // namespace tenon::runtime
