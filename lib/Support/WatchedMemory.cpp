#include "tenon/Support/WatchedMemory.h"

#include "PageTracker.h"

#include "tenon/Runtime/ABI.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/Support/xxhash.h"

#include <atomic>

using namespace llvm;

namespace tenon {

/// Fewer bytes are read sooner than Linux answers.
static constexpr size_t kMinTrackedBytes = 2 << 10;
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

WatchedMemory::WatchedMemory(ArrayRef<uint8_t> bytes) : bytes(bytes) {
  hasChanged();
}

WatchedMemory::~WatchedMemory() { PageTracker::get().forget(this); }

WatchedMemory::Moment WatchedMemory::now() {
  return Moment(PageTracker::countFaults());
}

bool WatchedMemory::hasChanged(Moment moment) {
  PageTracker::Parts parts = PageTracker::split(bytes);
  // Tracking starts before the reading, so no write falls between the two.
  std::array<bool, 3> mayDiffer{true, true, true};
  if (bytes.size() >= kMinTrackedBytes)
    mayDiffer = PageTracker::get().poll(this, parts, to_underlying(moment));
  std::array<uint64_t, 3> before = digests;
  for (auto [digest, part, isRead] : zip(digests, parts, mayDiffer))
    if (isRead)
      digest = digestInParallel(part);
  return digests != before;
}

} // namespace tenon
