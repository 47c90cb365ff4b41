#ifndef TENON_LIB_SUPPORT_PAGETRACKER_H
#define TENON_LIB_SUPPORT_PAGETRACKER_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DenseMap.h"

#include <mutex>

namespace tenon {

/// Asks Linux which pages of this process were written. Since version 6.7, a
/// userfaultfd can protect pages asynchronously: the first write to one clears
/// a bit in its page table entry and goes on, with no signal and no handler.
class PageTracker {
public:
  static PageTracker &get();

  /// The bytes in a first page that they share with other data, those in whole
  /// pages, and those in a last such page.
  using Parts = std::array<llvm::ArrayRef<uint8_t>, 3>;
  static Parts split(llvm::ArrayRef<uint8_t> bytes);

  /// The page faults of this process so far. A write to a protected page is
  /// one, so while the count stands still, Linux need not be asked.
  static uint64_t countFaults();

  /// Whether each part may have been written since `client` last asked.
  /// `faults` is a count from before this call.
  std::array<bool, 3> poll(const void *client, const Parts &parts,
                           uint64_t faults);
  void forget(const void *client);

private:
  struct Range {
    uint64_t begin = 0, end = 0;
    /// Linux tracks it, and has not been made to forget a write.
    bool isTracked = false;
    /// How often it has been found untracked.
    uint64_t misses = 0;
  };
  struct Client {
    std::array<Range, 3> ranges;
    uint64_t faults = 0;
    /// Protecting its pages would be in vain.
    bool isRefused = false;
  };

  PageTracker();
  void open();
  bool isUnwritten(const Range &range) const;
  bool protect(const Range &range);
  void untrackOverlaps(const Range &range);
  void untrackWritten(Client &client) const;

  std::mutex mutex;
  bool isOpen = false;
  /// Negative where Linux lacks or forbids them.
  int faults = -1, pageMap = -1;
  llvm::DenseMap<const void *, Client> clients;
};

} // namespace tenon

#endif // TENON_LIB_SUPPORT_PAGETRACKER_H
