#ifndef TENON_LIB_TARGET_CPU_VECTORIZER_H
#define TENON_LIB_TARGET_CPU_VECTORIZER_H

#include "Emitter.h"

namespace tenon::cpu {

/// Registers hold a 16-bit float as the f32 of the same value.
mlir::Type getRegisterType(mlir::Type element);

/// The elements at `position + lane * step`, as a vector of the register type.
mlir::Value loadVector(Emitter &b, mlir::Value buffer, Index position,
                       Index step, const Lanes &lanes);
void storeVector(Emitter &b, mlir::Value vector, mlir::Value buffer,
                 Index position, Index step, const Lanes &lanes);

/// The stage's value for the lanes of `loop` that start at `point`. What is the
/// same in all lanes is computed once, as a scalar.
mlir::Value evaluate(Emitter &b, const Stage &stage,
                     llvm::ArrayRef<Index> point, unsigned loop,
                     const Lanes &lanes);

/// The stage's identity in each lane, and its combiner applied lane by lane.
mlir::Value getIdentity(Emitter &b, const Stage &stage, int64_t width);
mlir::Value combine(Emitter &b, const Stage &stage, mlir::Value lhs,
                    mlir::Value rhs);

} // namespace tenon::cpu

#endif // TENON_LIB_TARGET_CPU_VECTORIZER_H
