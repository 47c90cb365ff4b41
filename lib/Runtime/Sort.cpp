// A stable radix sort from the most significant digit down. It leaves alone the
// buckets that hold no wanted place, so it also selects in linear time.

#include "tenon/Runtime/ABI.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <span>
#include <utility>

namespace tenon::runtime {

/// The counters of a digit fit in the L1 cache.
static constexpr int kMaxDigitBits = 11;
/// A bucket of up to this many items is sorted by insertion.
static constexpr int64_t kMaxInserted = 24;
/// If fewer than one in this many keys is wanted, a filter comes first.
static constexpr int64_t kMinFilterRatio = 32;

namespace {
/// The sign bit of the key is flipped, so that it compares as unsigned.
template <typename Word>
struct Item {
  Word key, position;
};

/// The leading bits in which some keys differ.
template <typename Word>
struct Digit {
  Word least;
  int shift;

  Word operator()(const Item<Word> &item) const {
    return (item.key - least) >> shift;
  }
};

struct Places {
  int64_t begin, end;
};
} // namespace

template <typename Word>
static void sortByInsertion(Item<Word> *items, int64_t count) {
  for (int64_t next = 1; next < count; ++next) {
    Item<Word> item = items[next];
    int64_t place = next;
    for (; place > 0 && item.key < items[place - 1].key; --place)
      items[place] = items[place - 1];
    items[place] = item;
  }
}

/// Groups the items by a digit that has `buckets` values. Returns the places of
/// the buckets that overlap `wanted`, and leaves the other places undefined.
/// Inlined, its counters would take stack at each level of the recursion.
template <typename Word>
[[gnu::noinline]] static Places distribute(std::span<Item<Word>> items,
                                           Item<Word> *spare, Digit<Word> digit,
                                           Word buckets, Places wanted) {
  std::array<Word, 1 << kMaxDigitBits> ends;
  std::fill_n(ends.begin(), buckets, 0);
  for (Item<Word> item : items)
    ++ends[digit(item)];
  Word start = 0;
  for (Word &end : std::span(ends).first(buckets))
    start += std::exchange(end, start);
  for (Item<Word> item : items)
    spare[ends[digit(item)]++] = item;

  auto last = ends.begin() + buckets;
  auto first = std::upper_bound(ends.begin(), last, Word(wanted.begin));
  Places kept{first == ends.begin() ? 0 : int64_t(first[-1]),
              int64_t(*std::lower_bound(first, last, Word(wanted.end)))};
  std::copy(spare + kept.begin, spare + kept.end, items.begin() + kept.begin);
  return kept;
}

template <typename Word>
static void sortPlaces(std::span<Item<Word>> items, Item<Word> *spare,
                       Places wanted) {
  auto count = int64_t(items.size());
  if (count <= kMaxInserted)
    return sortByInsertion(items.data(), count);
  Word least = items[0].key, most = least;
  for (Item<Word> item : items) {
    least = std::min(least, item.key);
    most = std::max(most, item.key);
  }
  if (least == most)
    return;
  int bits = std::min<int>(std::bit_width(items.size()), kMaxDigitBits);
  Digit<Word> digit{
      least, std::max(int(std::bit_width(Word(most - least))) - bits, 0)};
  auto [at, end] = distribute(
      items, spare, digit, Word(digit({most, 0}) + 1),
      {std::max<int64_t>(wanted.begin, 0), std::min(wanted.end, count)});

  // Runs of small buckets alternate with single large ones.
  while (digit.shift > 0 && at < end) {
    int64_t first = at;
    while (at < end && (at + kMaxInserted >= end ||
                        digit(items[at]) != digit(items[at + kMaxInserted])))
      ++at;
    sortByInsertion(items.data() + first, at - first);
    first = at;
    while (at < end && digit(items[at]) == digit(items[first]))
      ++at;
    sortPlaces(items.subspan(first, at - first), spare,
               {wanted.begin - first, wanted.end - first});
  }
}

/// A key that at least `count` of the keys do not exceed, and usually few more:
/// the greatest of the minima of that many chunks.
template <typename Key>
static Key findBound(std::span<const Key> keys, int64_t count) {
  size_t chunk = keys.size() / count;
  Key bound = std::numeric_limits<Key>::min();
  for (int64_t number = 0; number < count; ++number)
    bound =
        std::max(bound, std::ranges::min(keys.subspan(number * chunk, chunk)));
  return bound;
}

template <typename Word, typename Key>
static void argsort(std::span<const Key> keys, Places wanted, int64_t *order,
                    void *scratch) {
  if (wanted.begin >= wanted.end)
    return;
  Key bound = wanted.end < int64_t(keys.size()) / kMinFilterRatio
                  ? findBound(keys, wanted.end)
                  : std::numeric_limits<Key>::max();
  constexpr Word signBit = ~(~Word(0) >> 1);
  auto *items = static_cast<Item<Word> *>(scratch);
  size_t count = 0;
  for (size_t position = 0; position < keys.size(); ++position)
    if (keys[position] <= bound)
      items[count++] = {Word(keys[position]) ^ signBit, Word(position)};
  sortPlaces(std::span(items, count), items + count, wanted);
  for (int64_t place = wanted.begin; place < wanted.end; ++place)
    order[place] = int64_t(items[place].position);
}

} // namespace tenon::runtime

using namespace tenon::runtime;

void tenonArgsort32(const int32_t *keys, int64_t count, int64_t begin,
                    int64_t end, int64_t *order, void *scratch) {
  if (count <= std::numeric_limits<uint32_t>::max())
    argsort<uint32_t>(std::span(keys, count), {begin, end}, order, scratch);
  else
    argsort<uint64_t>(std::span(keys, count), {begin, end}, order, scratch);
}

void tenonArgsort64(const int64_t *keys, int64_t count, int64_t begin,
                    int64_t end, int64_t *order, void *scratch) {
  argsort<uint64_t>(std::span(keys, count), {begin, end}, order, scratch);
}
