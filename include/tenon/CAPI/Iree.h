// How a host that has IREE's runtime, as Python does, lends it to Tenon.
// Without one, each call on an IREE target starts `iree-run-module`.

#ifndef TENON_CAPI_IREE_H
#define TENON_CAPI_IREE_H

#include "tenon/CAPI/Tenon.h"

#ifdef __cplusplus
extern "C" {
#endif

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

TENON_EXPORTED void tenonSetIreeRuntime(const TenonIreeRuntime *runtime);

#ifdef __cplusplus
}
#endif

#endif // TENON_CAPI_IREE_H
