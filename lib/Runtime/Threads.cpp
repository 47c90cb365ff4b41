// Parallel loops run on the OpenMP runtime that the process has already.
// PyTorch's threads spin after each region, and a second pool would fight them.
//
// A call with several loops is one parallel region, in which the calling thread
// runs the function and the others help with each loop. A loop ends with its
// last task, so nothing waits for a thread that has lost its core to another
// process, unless that thread is within a task.

#include "Threads.h"

#include "Call.h"

#include "tenon/Runtime/ABI.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <strings.h>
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

/// The threads of one call.
class Team {
public:
  explicit Team(const std::function<void()> &body) : body(body) {}

  /// The body of the parallel region.
  static void join(void *team);
  /// Runs a loop on the calling thread, and on all that come to help.
  void share(Loop &loop);

private:
  void help();
  void announce() {
    ++announcements;
    announcements.notify_all();
  }

  const std::function<void()> &body;
  alignas(64) std::atomic<Loop *> current = nullptr;
  /// Grows with each loop, and when the call is over.
  std::atomic<int> announcements = 0;
  std::atomic<bool> isOver = false;
  /// The threads that may be working on `current`.
  alignas(64) std::atomic<int> helpers = 0;
};
} // namespace

static thread_local Team *ownTeam = nullptr;
static thread_local int64_t loopCount = 0, foreignCount = 0;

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

/// Spins, then offers its core to others while it holds no task, and sleeps
/// only after longer than most tasks take.
static void awaitChange(const std::atomic<int> &value, int old) {
  using namespace std::chrono;
  static const bool isPassive = [] {
    const char *policy = std::getenv("OMP_WAIT_POLICY");
    return policy && strcasecmp(policy, "passive") == 0;
  }();
  auto start = steady_clock::now();
  while (value == old) {
    auto waited = steady_clock::now() - start;
    if (isPassive || waited > 500us)
      value.wait(old);
    else if (waited > 20us)
      sched_yield();
  }
}

void Team::join(void *team) {
  Team &self = *static_cast<Team *>(team);
  if (getOpenMP().getThreadNumber() != 0)
    return self.help();
  Team *outer = std::exchange(ownTeam, &self);
  self.body();
  ownTeam = outer;
  self.isOver = true;
  self.announce();
}

void Team::help() {
  for (int seen = 0;;) {
    awaitChange(announcements, seen);
    seen = announcements;
    if (isOver)
      return;
    ++helpers;
    if (Loop *loop = current)
      work(loop);
    if (--helpers == 0)
      helpers.notify_one();
  }
}

void Team::share(Loop &loop) {
  current = &loop;
  announce();
  work(&loop);
  current = nullptr;
  while (int busy = helpers)
    awaitChange(helpers, busy);
}

static int getThreadCount() {
  return !isForked && getOpenMP().parallel ? getOpenMP().getMaxThreads() : 1;
}

void runWithThreads(std::atomic<bool> &keepsTeam,
                    const std::function<void()> &body) {
  int64_t before = loopCount, foreignBefore = foreignCount;
  bool didPay = keepsTeam;
  if (int threads = didPay ? getThreadCount() : 1; threads > 1) {
    Team team(body);
    getOpenMP().parallel(Team::join, &team, threads, 0);
  } else {
    body();
  }
  if (bool pays = loopCount - before > 1 && foreignCount == foreignBefore;
      pays != didPay)
    keepsTeam = pays;
}

void leaveThreadsToOthers() { ++foreignCount; }

static std::optional<Failure> runInParallel(Task task, void *captured,
                                            int64_t count, int64_t threads) {
  auto ranges = std::min(threads, count);
  Loop loop{task, captured, std::vector<Range>(ranges)};
  for (int64_t index = 0; index < ranges; ++index) {
    loop.ranges[index].next = count * index / ranges;
    loop.ranges[index].end = count * (index + 1) / ranges;
  }
  ++loopCount;
  // A team of another size would make the runtime end or start threads.
  if (ownTeam)
    ownTeam->share(loop);
  else
    getOpenMP().parallel(work, &loop, threads, 0);
  return std::move(loop.failure);
}

} // namespace tenon::runtime

using namespace tenon::runtime;

void tenonParallelFor(Task task, void *captured, int64_t count) {
  int64_t threads = count > 1 ? getThreadCount() : 1;
  if (threads == 1) {
    for (int64_t number = 0; number < count; ++number)
      task(captured, number);
  } else if (auto failure = runInParallel(task, captured, count, threads)) {
    Frame::getCurrent().fail([&] { return std::exchange(failure, {}); });
  }
}
