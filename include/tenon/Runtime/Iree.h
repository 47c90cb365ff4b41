// IREE's runtime, as a host that has one lends it. This header is C.

#ifndef TENON_RUNTIME_IREE_H
#define TENON_RUNTIME_IREE_H

#include "tenon/Runtime/Value.h"

#include <stddef.h>

/// Takes a result, whose data need last only until this returns.
typedef void (*TenonIreeReceiver)(const TenonValue *result, void *context);

/// The functions that can fail return null, or a message that lasts until the
/// thread's next call. Tensors are row-major, and of no bool, unsigned or
/// complex type.
typedef struct TenonIreeRuntime {
  /// `flags` are `iree-run-module`'s --module, --device and --parameters.
  const char *(*open)(const char *const *flags, size_t count, void **session);
  const char *(*call)(void *session, const char *function,
                      const TenonValue *arguments, size_t count,
                      TenonIreeReceiver receive, void *context);
  void (*close)(void *session);
} TenonIreeRuntime;

#endif // TENON_RUNTIME_IREE_H
