#ifndef TENON_RUNTIME_FREERANGES_H
#define TENON_RUNTIME_FREERANGES_H

#include <cstdint>
#include <map>
#include <optional>
#include <set>

namespace tenon::runtime {

/// The free list of a best-fit allocator. Adjacent ranges merge.
class FreeRanges {
public:
  struct Range {
    int64_t start, size;
  };

  void add(Range range);
  /// The start of the smallest range that has `size` bytes, which it loses.
  std::optional<int64_t> take(int64_t size);
  /// Up to `most` bytes from the end of the largest range. One must exist.
  Range takeFromLargest(int64_t most);
  /// The size of the range that ends at `end`, or 0.
  int64_t takeEndingAt(int64_t end);

  int64_t getTotal() const { return total; }

private:
  void insert(Range range);
  /// The size of the range that starts at `start`, or 0.
  int64_t erase(int64_t start);

  std::map<int64_t, int64_t> byStart;
  std::set<std::pair<int64_t, int64_t>> bySize;
  int64_t total = 0;
};

} // namespace tenon::runtime

#endif // TENON_RUNTIME_FREERANGES_H
