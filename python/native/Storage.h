// The start of PyTorch's `c10::StorageImpl`, as release 2.14 lays it out.
// test/python/Inputs/storage-layout.cpp compares it with PyTorch's header.

#ifndef TENON_PYTHON_NATIVE_STORAGE_H
#define TENON_PYTHON_NATIVE_STORAGE_H

#include <array>
#include <cstdint>

namespace tenon::python {

struct Storage {
  void *vtable;
  uint64_t references;
  void *data;
  std::array<void *, 3> ownerAndDevice;
  int64_t bytes;
  bool hasSymbolicSize, isResizable;
  std::array<bool, 5> otherFlags;
  void *materializer;
  void *allocator;
};

} // namespace tenon::python

#endif // TENON_PYTHON_NATIVE_STORAGE_H
