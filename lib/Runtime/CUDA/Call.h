#ifndef TENON_LIB_RUNTIME_CUDA_CALL_H
#define TENON_LIB_RUNTIME_CUDA_CALL_H

#include "tenon/Runtime/ABI.h"
#include "tenon/Runtime/CUDA/Program.h"
#include "tenon/Runtime/Failure.h"
#include "tenon/Runtime/Value.h"

#include <span>

namespace tenon::runtime::cuda {

/// What one call of a function does on GPUs, in one stream of each. Methods act
/// on the selected GPU. One that fails returns false or null, and leaves the
/// cause in `getFailure`.
class Call {
public:
  /// Selects the program's first GPU. With no `stream`, it uses the default
  /// one.
  Call(Program &program, const TenonStream *stream);
  Call(const Call &) = delete;
  Call &operator=(const Call &) = delete;
  ~Call();

  /// That of the generated code which this thread runs.
  static Call &getCurrent();
  const std::optional<Failure> &getFailure() const { return failure; }

  bool fail(Failure cause) {
    failure = std::move(cause);
    return false;
  }

  /// Takes the N of `cuda:N`, or `kFirstGpu`.
  bool select(int64_t index);
  /// Whether the stream records its work in a CUDA graph, and does not run it.
  bool isCaptured() const { return queue->isCaptured; }

  void *allocate(int64_t bytes, Lifetime lifetime = Lifetime::Short);
  bool upload(void *target, const void *source, int64_t bytes);
  /// Waits for the data, and fails if a kernel's check has failed.
  bool download(void *target, const void *source, int64_t bytes);
  bool copy(void *target, const void *source, int64_t bytes);
  /// `source` is on the GPU `peer`, as `select` takes it.
  bool copyFromPeer(void *target, const void *source, int64_t bytes,
                    int64_t peer);
  void *getConstant(const void *data, int64_t bytes);
  /// The `GpuStatus` that kernels report a failed check in.
  void *getStatus();
  /// As `tenonCudaEncodeTensorMap`.
  bool encodeTensorMap(void *map, void *data, std::span<const uint64_t> sizes,
                       const uint64_t *strides);
  bool launch(const char *name, int64_t blocks, int64_t threads,
              int64_t sharedBytes, void **parameters);
  /// Waits for each GPU on which a kernel may have failed a check, or which may
  /// still access the host's memory.
  bool awaitChecks();
  bool synchronize();

private:
  /// The call's work on one GPU.
  struct Queue {
    Gpu *gpu = nullptr;
    Handle stream = nullptr;
    OwnedMemory status;
    bool isCaptured = false, hasPendingChecks = false, hasPendingCopies = false;
  };

  bool check(Status status, std::string_view action,
             std::string_view subject = {});
  /// Fails if the call is captured, since a graph cannot do `action`.
  bool requireUncaptured(std::string_view action);
  bool open(int index, Queue &opened);
  /// Makes the stream of `later` wait for the work so far of `earlier`.
  bool order(const Queue &earlier, const Queue &later);
  bool awaitSelected();
  Handle getKernel(const char *name, int64_t sharedBytes);

  Program &program;
  const TenonStream *given;
  const TenonGpuResources *resources = getGpuResources();
  int first;
  std::optional<Failure> failure;
  std::map<int, Queue> queues;
  Queue *queue = nullptr;
  std::optional<ContextScope> scope;
  Call *outer;
};

} // namespace tenon::runtime::cuda

#endif // TENON_LIB_RUNTIME_CUDA_CALL_H
