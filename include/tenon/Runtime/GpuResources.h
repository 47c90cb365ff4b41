// What a framework lends to the calls that it makes on GPUs. This header is C.

#ifndef TENON_RUNTIME_GPURESOURCES_H
#define TENON_RUNTIME_GPURESOURCES_H

#include <stdint.h>

/// `device` is the index in `cuda:N`. No function may be null.
typedef struct TenonGpuResources {
  /// Passed to each function. It must last as long as any allocated memory.
  void *context;
  /// The stream to work in, on a GPU other than that of the call's own stream.
  void *(*getStream)(void *context, int32_t device);
  /// Memory for a result or a temporary, aligned to 16 bytes, or null.
  void *(*allocate)(void *context, int32_t device, int64_t bytes);
  /// Work that is queued in the call's stream may still use the memory.
  void (*release)(void *context, void *memory);
} TenonGpuResources;

#endif // TENON_RUNTIME_GPURESOURCES_H
