// What runs the `tenon.external` functions of a program. This header is C.

#ifndef TENON_RUNTIME_EXTERNAL_H
#define TENON_RUNTIME_EXTERNAL_H

#include "tenon/Runtime/Value.h"

#include <stddef.h>

typedef struct TenonExternalHandler {
  /// Runs the function `name`, and returns null or an error message. The
  /// arguments are row-major, and last until it returns. It must not write
  /// them. It describes each result in memory of its own, with any strides.
  /// That memory and the message must last until it is called again, or until
  /// Tenon's call ends.
  const char *(*call)(void *context, const char *name,
                      const TenonValue *arguments, size_t argumentCount,
                      TenonValue *results, size_t resultCount);
  void *context;
} TenonExternalHandler;

#endif // TENON_RUNTIME_EXTERNAL_H
