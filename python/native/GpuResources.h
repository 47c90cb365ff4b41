#ifndef TENON_PYTHON_NATIVE_GPURESOURCES_H
#define TENON_PYTHON_NATIVE_GPURESOURCES_H

#include "tenon/Runtime/GpuResources.h"
#include "tenon/Runtime/Value.h"

#include <nanobind/nanobind.h>

#include <exception>
#include <unordered_map>

namespace tenon::python {

/// Lends PyTorch's streams and allocator to one call, through the module
/// `tenon.gpu_resources`. It must outlive the call's results.
class GpuResources {
public:
  /// The call's own stream is the current one of `cuda:device`.
  explicit GpuResources(int32_t device);
  GpuResources(const GpuResources &) = delete;
  GpuResources &operator=(const GpuResources &) = delete;

  /// A tensor on the storage that PyTorch allocated for `result`. It is null if
  /// the memory is from elsewhere.
  nanobind::object findTensor(const TenonValue &result) const;
  /// Raises what PyTorch raised during the call, such as `OutOfMemoryError`.
  void rethrow() const;

  const TenonGpuResources callbacks;
  TenonStream stream;

private:
  /// Runs `body` with the GIL. No exception can pass through generated code.
  template <typename Body>
  static void *enterPython(void *context, Body body) noexcept;
  static void *getStream(void *context, int32_t device);
  static void *allocate(void *context, int32_t device, int64_t bytes);
  static void release(void *context, void *memory);

  nanobind::handle module;
  std::unordered_map<void *, nanobind::object> storages;
  std::exception_ptr error;
};

} // namespace tenon::python

#endif // TENON_PYTHON_NATIVE_GPURESOURCES_H
