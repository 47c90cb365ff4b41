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

  /// Whether `pages` may have been written since `client` last asked.
  bool poll(const void *client, llvm::ArrayRef<uint8_t> pages);
  void forget(const void *client);

private:
  struct Range {
    uint64_t begin = 0, end = 0;
    /// Linux tracks it, and has not been made to forget a write.
    bool isTracked = false;
    /// Asking again would be in vain.
    bool isRefused = false;
  };

  PageTracker();
  void open();
  bool isUnwritten(const Range &range) const;
  bool protect(const Range &range);
  void untrackOverlaps(const Range &range);

  std::mutex mutex;
  bool isOpen = false;
  /// Negative where Linux lacks or forbids them.
  int faults = -1, pageMap = -1;
  llvm::DenseMap<const void *, Range> ranges;
};

} // namespace tenon

#endif // TENON_LIB_SUPPORT_PAGETRACKER_H
