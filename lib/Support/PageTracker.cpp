// Linux documents this use in admin-guide/mm/pagemap.rst, under "Pagemap Scan
// IOCTL".

#include "PageTracker.h"

#include "llvm/ADT/StringRef.h"

#include <fcntl.h>
#include <fstream>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace tenon {

// Debian 12's headers are older than these parts of Linux's ABI.
namespace {
/// `struct pm_scan_arg`.
struct Scan {
  uint64_t size, flags, start, end, walkEnd, regions, regionCount, maxPages,
      invertedCategories, requiredCategories, anyCategories, returnedCategories;
};
} // namespace

static constexpr unsigned long kScanRequest = _IOWR('f', 16, Scan);
/// PM_SCAN_CHECK_WPASYNC and PAGE_IS_WRITTEN.
static constexpr uint64_t kFailIfUntracked = 1 << 1, kIsWritten = 1 << 1;
/// UFFD_FEATURE_WP_UNPOPULATED and UFFD_FEATURE_WP_ASYNC.
static constexpr uint64_t kFeatures = 1 << 13 | 1 << 15;

/// Another process, or a device, writes a shared mapping through page tables of
/// its own.
static bool isPrivate(uint64_t begin, uint64_t end) {
  std::ifstream maps("/proc/self/maps");
  for (std::string text; std::getline(maps, text);) {
    // "7f10a000-7f10b000 rw-p ...", in the order of the addresses.
    llvm::StringRef line = text;
    uint64_t first = 0, last = 0;
    if (line.consumeInteger(16, first) || !line.consume_front("-") ||
        line.consumeInteger(16, last))
      return false;
    if (last > begin && line.substr(4, 1) != "p")
      return false;
    if (last >= end)
      return true;
  }
  return false;
}

/// Never destroyed, since its clients may outlive the statics.
PageTracker &PageTracker::get() {
  static PageTracker &tracker = *new PageTracker;
  return tracker;
}

/// A forked child's descriptors are for its parent's memory.
PageTracker::PageTracker() {
  pthread_atfork([] { get().mutex.lock(); }, [] { get().mutex.unlock(); },
                 [] {
                   PageTracker &tracker = get();
                   close(std::exchange(tracker.faults, -1));
                   close(std::exchange(tracker.pageMap, -1));
                   tracker.isOpen = false;
                   tracker.ranges.clear();
                   tracker.mutex.unlock();
                 });
}

void PageTracker::open() {
  if (std::exchange(isOpen, true))
    return;
  // This mode needs no privilege.
  faults = int(syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY));
  uffdio_api request{.api = UFFD_API, .features = kFeatures};
  if (ioctl(faults, UFFDIO_API, &request) == 0)
    pageMap = ::open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
}

bool PageTracker::isUnwritten(const Range &range) const {
  std::array<uint64_t, 3> written;
  Scan scan{.size = sizeof(Scan),
            .flags = kFailIfUntracked,
            .start = range.begin,
            .end = range.end,
            .regions = std::bit_cast<uint64_t>(written.data()),
            .regionCount = 1,
            .maxPages = 1,
            .requiredCategories = kIsWritten,
            .returnedCategories = kIsWritten};
  return ioctl(pageMap, kScanRequest, &scan) == 0;
}

bool PageTracker::protect(const Range &range) {
  uffdio_range pages{range.begin, range.end - range.begin};
  uffdio_register registration{.range = pages, .mode = UFFDIO_REGISTER_MODE_WP};
  uffdio_writeprotect protection{pages, UFFDIO_WRITEPROTECT_MODE_WP};
  return pageMap >= 0 && isPrivate(range.begin, range.end) &&
         ioctl(faults, UFFDIO_REGISTER, &registration) == 0 &&
         ioctl(faults, UFFDIO_WRITEPROTECT, &protection) == 0;
}

void PageTracker::untrackOverlaps(const Range &range) {
  for (auto &[client, other] : ranges)
    if (other.begin < range.end && range.begin < other.end)
      other.isTracked = false;
}

bool PageTracker::poll(const void *client, llvm::ArrayRef<uint8_t> pages) {
  std::scoped_lock lock(mutex);
  open();
  Range &range = ranges[client];
  range.begin = std::bit_cast<uint64_t>(pages.begin());
  range.end = std::bit_cast<uint64_t>(pages.end());
  if (range.isRefused)
    return true;
  if (!isUnwritten(range)) {
    // Protecting the pages again hides the write from their other clients.
    untrackOverlaps(range);
    range.isRefused = !protect(range);
  }
  return !std::exchange(range.isTracked, true);
}

void PageTracker::forget(const void *client) {
  std::scoped_lock lock(mutex);
  auto found = ranges.find(client);
  if (found == ranges.end())
    return;
  uffdio_range pages{found->second.begin,
                     found->second.end - found->second.begin};
  ranges.erase(found);
  // The next scan of another client of these pages fails, and it starts anew.
  ioctl(faults, UFFDIO_UNREGISTER, &pages);
}

} // namespace tenon
