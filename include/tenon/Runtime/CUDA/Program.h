#ifndef TENON_RUNTIME_CUDA_PROGRAM_H
#define TENON_RUNTIME_CUDA_PROGRAM_H

#include "tenon/Runtime/CUDA/Gpu.h"
#include "tenon/Runtime/Memory.h"

#include <optional>
#include <unordered_map>

namespace tenon::runtime::cuda {

/// The kernels of one module, which are loaded on a GPU when it first needs
/// them.
class Program {
public:
  /// `image` and `messages` are the globals that `ABI.h` names. The GPUs are as
  /// in `Manifest`.
  Program(const Driver &driver, const char *image, const char *messages,
          std::optional<int> gpuIndex, std::vector<int64_t> otherGpus = {})
      : driver(driver), image(image), messages(messages), gpuIndex(gpuIndex),
        otherGpus(std::move(otherGpus)) {}
  Program(const Program &) = delete;
  Program &operator=(const Program &) = delete;
  ~Program();

private:
  friend class Call;

  /// Both maps are keyed by addresses in the host's code.
  struct Loaded {
    Handle module = nullptr;
    /// Whether a CUDA graph may refer to the kernels and the constants.
    bool isCaptured = false;
    std::unordered_map<const char *, Handle> kernels;
    std::unordered_map<const void *, OwnedMemory> constants;
  };

  const Driver &driver;
  const char *image, *messages;
  std::optional<int> gpuIndex;
  std::vector<int64_t> otherGpus;
  std::mutex mutex;
  std::map<Gpu *, Loaded> loaded;
};

} // namespace tenon::runtime::cuda

#endif // TENON_RUNTIME_CUDA_PROGRAM_H
