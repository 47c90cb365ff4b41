// How a host that has IREE's runtime, as Python does, lends it to Tenon.
// Without one, each call on an IREE target starts `iree-run-module`.

#ifndef TENON_CAPI_IREE_H
#define TENON_CAPI_IREE_H

#include "tenon/CAPI/Tenon.h"
#include "tenon/Runtime/Iree.h"

#ifdef __cplusplus
extern "C" {
#endif

TENON_EXPORTED void tenonSetIreeRuntime(const TenonIreeRuntime *runtime);

#ifdef __cplusplus
}
#endif

#endif // TENON_CAPI_IREE_H
