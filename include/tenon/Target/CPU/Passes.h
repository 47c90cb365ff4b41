#ifndef TENON_TARGET_CPU_PASSES_H
#define TENON_TARGET_CPU_PASSES_H

#include "mlir/Pass/Pass.h"

namespace tenon {

/// Starts the name of each of a user's functions in the LLVM dialect, which
/// keeps an `@exp` apart from libm's.
inline constexpr llvm::StringLiteral kHostPrefix = "host.";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tenon/Target/CPU/Passes.h.inc"

} // namespace tenon

#endif // TENON_TARGET_CPU_PASSES_H
