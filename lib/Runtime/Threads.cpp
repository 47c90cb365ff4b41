// Parallel loops run on the OpenMP runtime that the process has already.
// PyTorch's threads spin after each region, and a second pool would fight them.

#include "Call.h"

#include "tenon/Runtime/ABI.h"

#include <algorithm>
#include <atomic>
#include <dlfcn.h>
#include <pthread.h>
#include <utility>
#include <vector>

namespace tenon::runtime {

namespace {
/// GCC's interface, which LLVM's and Intel's runtimes have too.
struct OpenMP {
  void (*parallel)(void (*)(void *), void *, unsigned threads, unsigned flags);
  int (*getMaxThreads)();
  int (*getThreadNumber)();
};

/// Each thread starts on a range of its own, which keeps its part of a tensor
/// in its cache from kernel to kernel, and then helps with the others'.
struct alignas(64) Range {
  std::atomic<int64_t> next;
  int64_t end;
};

struct Loop {
  Task task;
  void *captured;
  std::vector<Range> ranges;
  std::atomic<bool> hasFailed = false;
  std::optional<Failure> failure;
};
} // namespace

/// The runtime's threads do not survive a fork, and it would wait for them.
static std::atomic<bool> isForked = false;
[[maybe_unused]] static const int forkHandler =
    pthread_atfork(nullptr, nullptr, [] { isForked = true; });

static const OpenMP &getOpenMP() {
  static const OpenMP runtime = [] {
    void *library = dlsym(RTLD_DEFAULT, "GOMP_parallel")
                        ? RTLD_DEFAULT
                        : dlopen("libgomp.so.1", RTLD_NOW);
    OpenMP found{};
    auto find = [&]<typename Symbol>(Symbol &symbol, const char *name) {
      symbol = reinterpret_cast<Symbol>(dlsym(library, name));
    };
    find(found.parallel, "GOMP_parallel");
    find(found.getMaxThreads, "omp_get_max_threads");
    find(found.getThreadNumber, "omp_get_thread_num");
    return found;
  }();
  return runtime;
}

static void work(void *argument) {
  Loop &loop = *static_cast<Loop *>(argument);
  size_t own = getOpenMP().getThreadNumber(), count = loop.ranges.size();
  std::optional<Failure> failure = Frame().run([&] {
    for (size_t turn = 0; turn < count; ++turn) {
      Range &range = loop.ranges[(own + turn) % count];
      for (int64_t number = range.next++; number < range.end;
           number = range.next++)
        loop.task(loop.captured, number);
    }
  });
  if (failure && !loop.hasFailed.exchange(true))
    loop.failure = std::move(failure);
}

static std::optional<Failure> runInParallel(Task task, void *captured,
                                            int64_t count, int64_t threads) {
  auto ranges = std::min(threads, count);
  Loop loop{task, captured, std::vector<Range>(ranges)};
  for (int64_t index = 0; index < ranges; ++index) {
    loop.ranges[index].next = count * index / ranges;
    loop.ranges[index].end = count * (index + 1) / ranges;
  }
  // A team of another size would make the runtime end or start threads.
  getOpenMP().parallel(work, &loop, threads, 0);
  return std::move(loop.failure);
}

} // namespace tenon::runtime

using namespace tenon::runtime;

void tenonParallelFor(Task task, void *captured, int64_t count) {
  int64_t threads = count > 1 && !isForked && getOpenMP().parallel
                        ? getOpenMP().getMaxThreads()
                        : 1;
  if (threads == 1) {
    for (int64_t number = 0; number < count; ++number)
      task(captured, number);
  } else if (auto failure = runInParallel(task, captured, count, threads)) {
    Frame::getCurrent().fail([&] { return std::exchange(failure, {}); });
  }
}
