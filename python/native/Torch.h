// What a call needs of PyTorch, which the extension does not link.

#ifndef TENON_PYTHON_NATIVE_TORCH_H
#define TENON_PYTHON_NATIVE_TORCH_H

#include "DLPack.h"

#include <optional>

namespace tenon::python {

struct Storage;

class Torch {
public:
  /// Imports PyTorch.
  static Torch &get();
  /// Does not import it.
  static bool isTensor(nanobind::handle object);

  /// The tensor with no conjugation or negation pending. Notes its `gpu`, if it
  /// is on one.
  nanobind::object resolve(nanobind::handle tensor,
                           std::optional<int32_t> &gpu) const;
  /// A tensor that owns the memory of `managed`. On the CPU it can be resized.
  nanobind::object adopt(dlpack::ManagedTensor *managed);
  bool isProfiling() const;

  const dlpack::ExchangeApi *api = nullptr;

private:
  Storage &getStorage(nanobind::handle tensor) const;
  void *findAllocator(nanobind::handle tensor);

  nanobind::handle tensorClass, isNeg, storageAddress, profiler, profilerFlag;
  /// That of the CPU, once it is looked for.
  std::optional<void *> cpuAllocator;
};

} // namespace tenon::python

#endif // TENON_PYTHON_NATIVE_TORCH_H
