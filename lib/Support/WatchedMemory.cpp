#include "tenon/Support/WatchedMemory.h"

#include "PageTracker.h"

#include "tenon/Runtime/ABI.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/xxhash.h"

#include <atomic>

using namespace llvm;

namespace tenon {

/// Fewer bytes are read sooner than Linux answers.
static constexpr size_t kMinTrackedBytes = 16 << 10;
static constexpr size_t kBytesPerTask = 256 << 10;

static uint64_t digestInParallel(ArrayRef<uint8_t> bytes) {
  struct Job {
    ArrayRef<uint8_t> bytes;
    std::atomic<uint64_t> sum = 0;
  } job{bytes};
  auto digestPart = [](void *captured, int64_t number) {
    Job &job = *static_cast<Job *>(captured);
    job.sum += hash_combine(
        number, xxh3_64bits(job.bytes.drop_front(number * kBytesPerTask)
                                .take_front(kBytesPerTask)));
  };
  tenonParallelFor(digestPart, &job,
                   int64_t(divideCeil(bytes.size(), kBytesPerTask)));
  return job.sum;
}

WatchedMemory::WatchedMemory(ArrayRef<uint8_t> bytes)
    : bytes(bytes), pages(bytes.take_front(0)) {
  if (bytes.size() >= kMinTrackedBytes) {
    Align page(sys::Process::getPageSizeEstimate());
    pages = bytes.drop_front(
        std::min(offsetToAlignedAddr(bytes.data(), page), bytes.size()));
    pages = pages.take_front(alignDown(pages.size(), page.value()));
  }
  hasChanged();
}

WatchedMemory::~WatchedMemory() { PageTracker::get().forget(this); }

bool WatchedMemory::hasChanged() {
  uint64_t rest = hash_combine(xxh3_64bits({bytes.begin(), pages.begin()}),
                               xxh3_64bits({pages.end(), bytes.end()}));
  // Tracking starts before the reading, so no write falls between the two.
  uint64_t whole = !pages.empty() && PageTracker::get().poll(this, pages)
                       ? digestInParallel(pages)
                       : pagesDigest;
  bool isRestNew = std::exchange(restDigest, rest) != rest;
  return std::exchange(pagesDigest, whole) != whole || isRestNew;
}

} // namespace tenon
