#ifndef TENON_LIB_RUNTIME_CUDA_CALL_H
#define TENON_LIB_RUNTIME_CUDA_CALL_H

#include "tenon/Runtime/CUDA/Program.h"
#include "tenon/Runtime/Failure.h"
#include "tenon/Runtime/Value.h"

#include <span>

namespace tenon::runtime::cuda {

/// What one call of a function does on a GPU, all of it in one stream. A method
/// that fails returns false or null, and leaves the cause in `getFailure`.
class Call {
public:
  /// With no `stream`, the default one of the program's GPU.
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

  void *allocate(int64_t bytes);
  bool upload(void *target, const void *source, int64_t bytes);
  /// Waits for the data, and fails if a kernel's check has failed.
  bool download(void *target, const void *source, int64_t bytes);
  bool copy(void *target, const void *source, int64_t bytes);
  void *getConstant(const void *data, int64_t bytes);
  /// The `GpuStatus` that kernels report a failed check in.
  void *getStatus();
  bool launch(const char *name, int64_t blocks, int64_t threads,
              int64_t sharedBytes, std::span<int64_t> words);
  /// Waits only if a kernel may have failed a check, or the GPU may still read
  /// the host's memory.
  bool awaitChecks();
  bool synchronize();

private:
  bool check(Status status, std::string_view action,
             std::string_view subject = {});
  Handle getKernel(const char *name, int64_t sharedBytes);

  Program &program;
  std::optional<Failure> failure;
  Gpu *gpu = nullptr;
  Handle stream = nullptr;
  std::optional<ContextScope> scope;
  OwnedMemory status;
  bool hasPendingChecks = false, hasPendingUploads = false;
  Call *outer;
};

} // namespace tenon::runtime::cuda

#endif // TENON_LIB_RUNTIME_CUDA_CALL_H
