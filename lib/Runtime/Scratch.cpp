// A `thread_local` with a destructor would keep a standalone library loaded for
// as long as any thread that ran its kernels. A pthread key can be deleted.

#include "Scratch.h"

#include "Call.h"

#include "tenon/Runtime/ABI.h"

#include <atomic>
#include <mutex>
#include <pthread.h>
#include <vector>

namespace tenon::runtime {

/// A thread keeps no more than this in a slot between kernels.
static constexpr int64_t kMaxIdleScratch = 8 << 20;

namespace {
struct Slot {
  OwnedMemory memory;
  int64_t bytes = 0;
};
using Slots = std::vector<Slot>;

struct Threads {
  std::mutex mutex;
  std::atomic<bool> hasKey = false;
  pthread_key_t key = 0;
  std::unordered_map<void *, std::unique_ptr<Slots>> slots;
};
} // namespace

/// Never destroyed, since a thread may end after the statics have.
static Threads &getThreads() {
  static Threads &threads = *[] {
    auto unlock = [] { getThreads().mutex.unlock(); };
    pthread_atfork([] { getThreads().mutex.lock(); }, unlock, unlock);
    return new Threads;
  }();
  return threads;
}

static Slots *findSlots() {
  Threads &threads = getThreads();
  return threads.hasKey ? static_cast<Slots *>(pthread_getspecific(threads.key))
                        : nullptr;
}

static void forgetThread(void *slots) {
  Threads &threads = getThreads();
  std::unique_lock lock(threads.mutex);
  // The memory is released without the lock, as `fork` may take the pool's
  // first.
  auto ended = threads.slots.extract(slots);
  lock.unlock();
}

/// Null if the process has no key left.
static Slots *getSlots() {
  if (Slots *known = findSlots())
    return known;
  Threads &threads = getThreads();
  std::scoped_lock lock(threads.mutex);
  if (!threads.hasKey && pthread_key_create(&threads.key, forgetThread) != 0)
    return nullptr;
  threads.hasKey = true;
  auto owned = std::make_unique<Slots>();
  Slots *slots = owned.get();
  threads.slots.emplace(slots, std::move(owned));
  pthread_setspecific(threads.key, slots);
  return slots;
}

void shrinkScratch() {
  if (Slots *slots = findSlots())
    for (Slot &slot : *slots)
      if (slot.bytes > kMaxIdleScratch)
        slot = {};
}

void releaseAllScratch() {
  Threads &threads = getThreads();
  decltype(threads.slots) all;
  std::scoped_lock lock(threads.mutex);
  if (threads.hasKey.exchange(false))
    pthread_key_delete(threads.key);
  all.swap(threads.slots);
}

} // namespace tenon::runtime

using namespace tenon::runtime;

void *tenonScratch(int64_t number, int64_t bytes) {
  Slots *slots = getSlots();
  if (!slots)
    Frame::getCurrent().fail(Failure::outOfMemory);
  slots->resize(std::max<size_t>(slots->size(), number + 1));
  Slot &slot = (*slots)[number];
  if (slot.bytes < bytes || !slot.memory) {
    slot.memory.reset(allocate(
        bytes, bytes > kMaxIdleScratch ? Lifetime::Short : Lifetime::Long));
    slot.bytes = bytes;
  }
  if (!slot.memory)
    Frame::getCurrent().fail(Failure::outOfMemory);
  return slot.memory.get();
}
