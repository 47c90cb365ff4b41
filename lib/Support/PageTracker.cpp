// Linux documents this use in admin-guide/mm/pagemap.rst, under "Pagemap Scan
// IOCTL".

#include "PageTracker.h"

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Alignment.h"
#include "llvm/Support/Process.h"

#include <fcntl.h>
#include <fstream>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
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
                   tracker.clients.clear();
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
  return ioctl(faults, UFFDIO_REGISTER, &registration) == 0 &&
         ioctl(faults, UFFDIO_WRITEPROTECT, &protection) == 0;
}

void PageTracker::untrackOverlaps(const Range &range) {
  for (auto &[key, client] : clients)
    for (Range &other : client.ranges)
      if (other.begin < range.end && range.begin < other.end)
        other.isTracked = false;
}

static llvm::Align getPageSize() {
  return llvm::Align(llvm::sys::Process::getPageSizeEstimate());
}

PageTracker::Parts PageTracker::split(llvm::ArrayRef<uint8_t> bytes) {
  llvm::ArrayRef<uint8_t> head =
      bytes.take_front(offsetToAlignedAddr(bytes.data(), getPageSize()));
  bytes = bytes.drop_front(head.size());
  size_t whole = llvm::alignDown(bytes.size(), getPageSize().value());
  return {head, bytes.take_front(whole), bytes.drop_front(whole)};
}

uint64_t PageTracker::countFaults() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_minflt + usage.ru_majflt;
}

/// One scan usually answers for all the parts.
void PageTracker::untrackWritten(Client &client) const {
  Range all{UINT64_MAX, 0};
  for (const Range &range : client.ranges)
    if (range.isTracked)
      all = {std::min(all.begin, range.begin), std::max(all.end, range.end)};
  if (all.end == 0 || isUnwritten(all))
    return;
  for (Range &range : client.ranges)
    range.isTracked = range.isTracked && isUnwritten(range);
}

std::array<bool, 3> PageTracker::poll(const void *key, const Parts &parts,
                                      uint64_t faultCount) {
  std::scoped_lock lock(mutex);
  open();
  auto [entry, isNew] = clients.try_emplace(key);
  Client &client = entry->second;
  if (isNew) {
    for (auto [range, part] : llvm::zip(client.ranges, parts))
      if (!part.empty())
        range = {llvm::alignDown(std::bit_cast<uint64_t>(part.begin()),
                                 getPageSize().value()),
                 llvm::alignAddr(part.end(), getPageSize())};
    client.isRefused =
        pageMap < 0 || !isPrivate(std::bit_cast<uint64_t>(parts[0].begin()),
                                  std::bit_cast<uint64_t>(parts[2].end()));
  }
  if (std::exchange(client.faults, faultCount) != faultCount)
    untrackWritten(client);

  std::array<bool, 3> mayDiffer{};
  for (auto [position, range] : llvm::enumerate(client.ranges)) {
    mayDiffer[position] = !range.isTracked && range.end != 0;
    // A neighbour may write a shared page all the time, so that is protected
    // again ever more rarely.
    bool isShared = position != 1;
    if (!mayDiffer[position] || client.isRefused ||
        (isShared && !llvm::isPowerOf2_64(++range.misses)))
      continue;
    if (!isUnwritten(range)) {
      // Protecting the pages again hides the write from their other clients.
      untrackOverlaps(range);
      client.isRefused = !protect(range);
    }
    range.isTracked = !client.isRefused;
  }
  return mayDiffer;
}

void PageTracker::forget(const void *key) {
  std::scoped_lock lock(mutex);
  auto found = clients.find(key);
  if (found == clients.end())
    return;
  Client client = found->second;
  clients.erase(found);
  for (const Range &range : client.ranges) {
    untrackOverlaps(range);
    uffdio_range pages{range.begin, range.end - range.begin};
    ioctl(faults, UFFDIO_UNREGISTER, &pages);
  }
}

} // namespace tenon
