// One element of a tensor, as the body of a kernel computes it.

#ifndef TENON_LIB_CONVERSION_SCALAR_H
#define TENON_LIB_CONVERSION_SCALAR_H

#include "mlir/IR/Builders.h"
#include "tenon/Dialect/Ops.h"
#include "tenon/Support/Term.h"

namespace tenon {

/// A real value, or the real and imaginary parts of a complex one.
using Parts = llvm::SmallVector<mlir::Value, 2>;

/// What arithmetic uses for each part: i1 for bool, f32 for 16-bit floats.
mlir::Type getArithmeticType(mlir::Type dtype);
/// Bool and ui8.
bool isUnsigned(mlir::Type dtype);

/// From the storage type of `dtype` to its arithmetic type, and back.
mlir::Value fromStorage(mlir::ImplicitLocOpBuilder &b, mlir::Value stored,
                        mlir::Type dtype);
mlir::Value toStorage(mlir::ImplicitLocOpBuilder &b, mlir::Value value,
                      mlir::Type dtype);

/// `tenon.cast`, between arithmetic types. A float that the integer cannot hold
/// gives what it does in eager: on AArch64 if `saturates`, and else on x86.
Parts convertScalar(mlir::ImplicitLocOpBuilder &b, const Parts &value,
                    mlir::Type from, mlir::Type to, bool saturates = false);

/// Wrapping for integers; or and and for bool.
mlir::Value addScalars(mlir::ImplicitLocOpBuilder &b, mlir::Value lhs,
                       mlir::Value rhs);
mlir::Value mulScalars(mlir::ImplicitLocOpBuilder &b, mlir::Value lhs,
                       mlir::Value rhs);

/// What `op` makes of operands of its common dtype, in arithmetic types. These
/// give nothing for an op that has no lowering.
mlir::Value lowerReal(mlir::ImplicitLocOpBuilder &b, ElementwiseOp op,
                      mlir::ValueRange operands);
Parts lowerComplex(mlir::ImplicitLocOpBuilder &b, ElementwiseOp op,
                   llvm::ArrayRef<Parts> operands);

} // namespace tenon

#endif // TENON_LIB_CONVERSION_SCALAR_H
