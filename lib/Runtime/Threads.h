#ifndef TENON_LIB_RUNTIME_THREADS_H
#define TENON_LIB_RUNTIME_THREADS_H

#include <atomic>
#include <functional>

namespace tenon::runtime {

/// Runs `body` on this thread. If `keepsTeam` is set, all the parallel loops in
/// it share one team of threads. It is then set to whether that would have
/// paid.
void runWithThreads(std::atomic<bool> &keepsTeam,
                    const std::function<void()> &body);

/// Says that this thread's call runs code with parallel regions of its own,
/// which would get no threads inside a team's.
void leaveThreadsToOthers();

} // namespace tenon::runtime

#endif // TENON_LIB_RUNTIME_THREADS_H
