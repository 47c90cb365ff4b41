#ifndef TENON_RUNTIME_CUDA_GPU_H
#define TENON_RUNTIME_CUDA_GPU_H

#include "tenon/Runtime/CUDA/Driver.h"
#include "tenon/Runtime/GpuResources.h"

#include <map>
#include <mutex>
#include <vector>

namespace tenon::runtime::cuda {

/// What the driver tells of a device before it has a context, which would take
/// some of its memory.
struct GpuProperties {
  int device = 0, capabilityMajor = 0, capabilityMinor = 0, maxSharedBytes = 0;
  size_t bytes = 0;

  /// Those of `cuda:index`. Returns an error, or an empty string.
  std::string read(const Driver &driver, int index);
};

/// A device, its primary context, which PyTorch uses too, and a pool of its
/// memory.
class Gpu {
public:
  /// Lives as long as the process. On failure it sets `error` and returns null.
  static Gpu *get(const Driver &driver, int index, std::string &error);

  /// The context must be current. A freed block waits for the next allocation
  /// on its stream, whose work cannot overtake the block's last use.
  Status allocate(int64_t bytes, Handle stream, void *&memory);
  /// From the caller's allocator, to which `release` gives it back.
  Status borrow(const TenonGpuResources &resources, int64_t bytes,
                void *&memory);
  /// Returns false for memory that no GPU has handed out.
  static bool release(void *memory);
  static int64_t getBytesInUse();
  /// Gives every freed block back to its driver.
  static void trimAll();

  const Driver &driver;
  const int index;
  Handle context = nullptr;

private:
  Gpu(const Driver &driver, int index) : driver(driver), index(index) {}
  std::string open();
  void trim(int64_t most);

  int64_t cached = 0, maxCached = 0;
  /// By size and stream.
  std::map<std::pair<int64_t, Handle>, std::vector<void *>> lists;
};

/// Makes a GPU's context the thread's current one while it lives.
class ContextScope {
public:
  explicit ContextScope(const Gpu &gpu)
      : driver(gpu.driver), status(driver.pushContext(gpu.context)) {}
  ContextScope(const ContextScope &) = delete;
  ContextScope &operator=(const ContextScope &) = delete;
  ~ContextScope() {
    Handle popped = nullptr;
    if (status == kSuccess)
      driver.popContext(&popped);
  }
  Status getStatus() const { return status; }

private:
  const Driver &driver;
  Status status;
};

} // namespace tenon::runtime::cuda

#endif // TENON_RUNTIME_CUDA_GPU_H
