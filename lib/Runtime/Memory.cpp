#include "tenon/Runtime/Memory.h"

#include "tenon/Runtime/CUDA/Gpu.h"
#include "tenon/Runtime/FreeRanges.h"
#include "tenon/Runtime/Layout.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unordered_map>

namespace tenon::runtime {

static constexpr int64_t kAlignment = 64;
/// Smaller blocks are left to `malloc`.
static constexpr int64_t kMinPooledBytes = 16 << 10;
/// The most freed memory that the pool holds on to.
static constexpr int64_t kMaxIdleBytes = 512 << 20;
static constexpr int64_t kMinMappingBytes = 1 << 20;
static constexpr int64_t kHugePage = 2 << 20;

static int64_t roundUp(int64_t bytes, int64_t step) {
  return (bytes + step - 1) / step * step;
}

static int64_t roundToPages(int64_t bytes) {
  static const int64_t page = sysconf(_SC_PAGESIZE);
  return roundUp(bytes, page);
}

static void unmap(FreeRanges::Range pages) {
  if (pages.size > 0)
    munmap(std::bit_cast<void *>(pages.start), pages.size);
}

/// Returns the address of new pages, or 0. Many get huge pages.
static int64_t map(int64_t bytes) {
  int64_t slack = bytes >= 2 * kHugePage ? kHugePage : 0;
  void *memory = mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    return 0;
  auto first = std::bit_cast<int64_t>(memory);
  if (slack == 0)
    return first;
  int64_t start = roundUp(first, kHugePage);
  unmap({first, start - first});
  unmap({start + bytes, first + slack - start});
  madvise(std::bit_cast<void *>(start), bytes, MADV_HUGEPAGE);
  return start;
}

namespace {
/// Precedes each block.
struct alignas(kAlignment) Header {
  int64_t bytes;
  Lifetime lifetime;
  /// What `malloc` or the pool gave.
  int64_t start;
};

/// Freed blocks merge and split, so the pool follows the most that was in use
/// at one time, whatever sizes it has seen.
struct Pool {
  std::mutex mutex;
  FreeRanges idle;
  int64_t inUse = 0;
  std::unordered_map<void *, std::function<void(void *)>> releasers;

  void trim(int64_t most) {
    while (idle.getTotal() > most)
      unmap(idle.takeFromLargest(idle.getTotal() - most));
  }

  int64_t take(int64_t bytes) {
    if (std::optional<int64_t> start = idle.take(bytes))
      return *start;
    // One mapping replaces the idle ranges, which are all too small. It is a
    // little larger than they were, so that a steady loop soon stops missing.
    int64_t size = roundToPages(std::max(
        {bytes, idle.getTotal() + idle.getTotal() / 8, kMinMappingBytes}));
    trim(0);
    int64_t start = map(size);
    if (!start)
      return map(bytes);
    idle.add({start + bytes, size - bytes});
    return start;
  }
};
} // namespace

/// Never destroyed, since results may outlive everything else.
static Pool &getPool() {
  static Pool &pool = *[] {
    // A forked child must not inherit a lock that another thread holds.
    auto unlock = [] { getPool().mutex.unlock(); };
    pthread_atfork([] { getPool().mutex.lock(); }, unlock, unlock);
    return new Pool;
  }();
  return pool;
}

void *allocate(int64_t bytes, Lifetime lifetime) {
  if (bytes < 0 || bytes > kMaxBlockBytes)
    return nullptr;
  if (usesGuardPages())
    return allocateGuarded(bytes);
  bytes = roundUp(std::max<int64_t>(bytes, 1) + kAlignment, kAlignment);

  Pool &pool = getPool();
  std::scoped_lock lock(pool.mutex);
  int64_t start = 0;
  if (bytes < kMinPooledBytes) {
    // Far faster than `aligned_alloc`, which glibc does not cache.
    start = std::bit_cast<int64_t>(std::malloc(bytes + kAlignment));
  } else {
    bytes = roundToPages(bytes);
    start = lifetime == Lifetime::Short ? pool.take(bytes) : map(bytes);
  }
  if (!start)
    return nullptr;
  pool.inUse += bytes;
  auto *block = std::bit_cast<Header *>(roundUp(start, kAlignment));
  *block = {bytes, lifetime, start};
  return block + 1;
}

OwnedMemory allocateFor(TenonValue &tensor) {
  return OwnedMemory(tensor.data = allocate(getSpanBytes(tensor)));
}

void release(void *memory) {
  if (!memory || cuda::Gpu::release(memory))
    return;
  Header *block = static_cast<Header *>(memory) - 1;
  Pool &pool = getPool();
  std::unique_lock lock(pool.mutex);
  if (auto foreign = pool.releasers.extract(memory)) {
    lock.unlock();
    return foreign.mapped()(memory);
  }
  pool.inUse -= block->bytes;
  FreeRanges::Range pages{block->start, block->bytes};
  if (block->bytes < kMinPooledBytes)
    return std::free(std::bit_cast<void *>(block->start));
  if (block->lifetime == Lifetime::Long)
    return unmap(pages);
  pool.idle.add(pages);
  pool.trim(kMaxIdleBytes);
}

void setReleaser(void *memory, std::function<void(void *)> releaser) {
  Pool &pool = getPool();
  std::scoped_lock lock(pool.mutex);
  pool.releasers.emplace(memory, std::move(releaser));
}

void trim() {
  cuda::Gpu::trimAll();
  Pool &pool = getPool();
  std::scoped_lock lock(pool.mutex);
  pool.trim(0);
}

int64_t getBytesInUse() {
  int64_t onGpus = cuda::Gpu::getBytesInUse();
  Pool &pool = getPool();
  std::scoped_lock lock(pool.mutex);
  return pool.inUse + onGpus;
}

} // namespace tenon::runtime
