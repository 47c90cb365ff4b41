#ifndef TENON_TARGET_IREE_PASSES_H
#define TENON_TARGET_IREE_PASSES_H

#include "mlir/Pass/Pass.h"

namespace tenon {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tenon/Target/IREE/Passes.h.inc"

} // namespace tenon

#endif // TENON_TARGET_IREE_PASSES_H
