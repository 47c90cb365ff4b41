#ifndef TENON_COMPILER_PASSES_H
#define TENON_COMPILER_PASSES_H

#include "mlir/Pass/Pass.h"

namespace tenon {

/// How the names of the resources that `--tenon-evaluate-frozen` makes start.
inline constexpr llvm::StringLiteral kEvaluatedPrefix = "tenon.evaluated";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tenon/Compiler/Passes.h.inc"

} // namespace tenon

#endif // TENON_COMPILER_PASSES_H
