#include "tenon/Runtime/Memory.h"

#include "tenon/Runtime/CUDA/Gpu.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <pthread.h>
#include <sys/mman.h>
#include <unordered_map>
#include <utility>

namespace tenon::runtime {

static constexpr int64_t kAlignment = 64;

/// The most that freed blocks may hold on to.
static constexpr int64_t kMaxCachedBytes = 512 << 20;
static constexpr int64_t kHugePage = 2 << 20;
/// Two powers of two have 2^kStepBits size classes between them.
static constexpr int kStepBits = 3;

namespace {
/// Precedes each block.
struct alignas(kAlignment) Header {
  int64_t bytes;
  Header *next;
};

struct Pool {
  std::mutex mutex;
  std::array<Header *, 64 << kStepBits> lists{};
  int64_t cached = 0, inUse = 0;
  std::unordered_map<void *, std::function<void(void *)>> releasers;

  Header *&getList(int64_t bytes) {
    int shift = std::bit_width(uint64_t(bytes)) - 1 - kStepBits;
    return lists[(shift << kStepBits) + (bytes >> shift)];
  }

  /// Gives cached blocks back, the largest first.
  void trim(int64_t most) {
    for (auto list = lists.rbegin(); cached > most; ++list) {
      while (*list && cached > most) {
        cached -= (*list)->bytes;
        std::free(std::exchange(*list, (*list)->next));
      }
    }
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

static Header *obtain(int64_t bytes) {
  void *memory = nullptr;
  bool isHuge = bytes >= 2 * kHugePage;
  if (posix_memalign(&memory, isHuge ? kHugePage : kAlignment, bytes) != 0)
    return nullptr;
  if (isHuge)
    madvise(memory, bytes, MADV_HUGEPAGE);
  return new (memory) Header{bytes, nullptr};
}

int64_t roundToSizeClass(int64_t bytes) {
  int64_t step = std::max<int64_t>(
      int64_t(std::bit_floor(uint64_t(bytes))) >> kStepBits, 8);
  return std::max((bytes + step - 1) / step * step, step);
}

void *allocate(int64_t bytes) {
  if (bytes < 0 || bytes > kMaxBlockBytes)
    return nullptr;
  if (usesGuardPages())
    return allocateGuarded(bytes);
  bytes = roundToSizeClass(bytes + int64_t(sizeof(Header)) + 1);

  Pool &pool = getPool();
  std::scoped_lock lock(pool.mutex);
  Header *&list = pool.getList(bytes);
  Header *block = list;
  if (block) {
    list = block->next;
    pool.cached -= bytes;
  } else {
    block = obtain(bytes);
  }
  if (!block) {
    pool.trim(0);
    block = obtain(bytes);
  }
  if (!block)
    return nullptr;
  pool.inUse += bytes;
  return block + 1;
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
  if (block->bytes > kMaxCachedBytes)
    return std::free(block);
  pool.trim(kMaxCachedBytes - block->bytes);
  pool.cached += block->bytes;
  block->next = std::exchange(pool.getList(block->bytes), block);
}

void setReleaser(void *memory, std::function<void(void *)> releaser) {
  Pool &pool = getPool();
  std::scoped_lock lock(pool.mutex);
  pool.releasers.emplace(memory, std::move(releaser));
}

void trim() {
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
