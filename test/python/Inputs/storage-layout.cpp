// Compiles only if Tenon lays out a storage as PyTorch's header does. It needs
// -fno-access-control.

#include "../../../python/native/Storage.h"

#if __has_include(<c10/core/StorageImpl.h>)
#include <c10/core/StorageImpl.h>

#define SAME(own, theirs)                                                      \
  static_assert(offsetof(tenon::python::Storage, own) ==                       \
                offsetof(c10::StorageImpl, theirs))

SAME(data, data_ptr_);
SAME(bytes, size_bytes_);
SAME(isResizable, resizable_);
SAME(materializer, materialize_fn_);
SAME(allocator, allocator_);
#else
#ifdef NEEDS_PYTORCH
#error "PyTorch's headers are not on the path"
#endif
#endif
