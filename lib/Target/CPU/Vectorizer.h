#ifndef TENON_LIB_TARGET_CPU_VECTORIZER_H
#define TENON_LIB_TARGET_CPU_VECTORIZER_H

#include "Emitter.h"

namespace tenon::cpu {

/// Registers hold a 16-bit float as the f32 of the same value.
mlir::Type getRegisterType(mlir::Type element);

/// Rounds a register to a type that is no wider.
mlir::Value roundVector(Emitter &b, mlir::Value vector, mlir::Type element);

/// Converts integers to a wider `element`, and leaves any other vector.
mlir::Value widenIntegers(Emitter &b, mlir::Value vector, mlir::Type element,
                          bool isUnsigned);

/// Whether `loadVector` shuffles whole vectors at this step, where it would
/// otherwise load each element.
bool isShortStride(Index step);

/// The elements at `position + lane * step`, as a vector of the register type.
mlir::Value loadVector(Emitter &b, mlir::Value buffer, Index position,
                       Index step, const Lanes &lanes);
void storeVector(Emitter &b, mlir::Value vector, mlir::Value buffer,
                 Index position, Index step, const Lanes &lanes);

/// What the stage's body yields for the lanes of `loop` that start at `point`.
/// What is the same in all lanes is computed once, as a scalar.
Values evaluate(Emitter &b, const Stage &stage, llvm::ArrayRef<Index> point,
                unsigned loop, const Lanes &lanes);

/// The identity of each accumulator in `width` lanes, `count` times over.
Values getIdentities(Emitter &b, const Stage &stage, int64_t width,
                     size_t count = 1);
/// Applies the combiner lane by lane. Each list holds the accumulators of one
/// result after those of another.
Values combine(Emitter &b, const Stage &stage, mlir::ValueRange lhs,
               mlir::ValueRange rhs);

} // namespace tenon::cpu

#endif // TENON_LIB_TARGET_CPU_VECTORIZER_H
