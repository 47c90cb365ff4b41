// The part of DLPack's ABI, version 1, that passing a tensor needs.

#ifndef TENON_PYTHON_NATIVE_DLPACK_H
#define TENON_PYTHON_NATIVE_DLPACK_H

#include <nanobind/ndarray.h>

namespace tenon::python::dlpack {

using Tensor = nanobind::dlpack::dltensor;

struct Version {
  uint32_t major, minor;
};

struct ManagedTensor {
  Version version;
  void *context;
  void (*deleter)(ManagedTensor *);
  uint64_t flags;
  Tensor tensor;
};

/// What a tensor class publishes as `__dlpack_c_exchange_api__`. The functions
/// return 0, or set a Python error.
struct ExchangeApi {
  Version version;
  void *olderApi;
  void *allocate;
  void *toManaged;
  int (*fromManaged)(ManagedTensor *tensor, void **object);
  int (*view)(void *object, Tensor *tensor);
};

} // namespace tenon::python::dlpack

#endif // TENON_PYTHON_NATIVE_DLPACK_H
