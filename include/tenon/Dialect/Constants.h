// Constant tensors and numbers, as rewrites see them.

#ifndef TENON_DIALECT_CONSTANTS_H
#define TENON_DIALECT_CONSTANTS_H

#include "mlir/IR/BuiltinAttributes.h"

namespace tenon {

/// What a constant folds to, without its device.
mlir::Attribute stripDevice(mlir::Attribute constant);

/// The one value of a constant number or a splat: an IntegerAttr, a FloatAttr
/// or, for a complex one, an ArrayAttr of two FloatAttrs. Else null.
mlir::Attribute getSplatValue(mlir::Attribute constant);
mlir::Attribute getSplatValue(mlir::Value value);

/// What `tenon.cast` makes of one such value. Null where that is unspecified.
mlir::Attribute convertValue(mlir::Attribute value, mlir::Type dtype);

/// Whether `value` is `number`; +0.0 and -0.0 are both 0.
bool hasValue(mlir::Attribute value, double number);

/// The finite numbers that eager accepts where an op's argument, such as a fill
/// value or a bound, must become a `dtype`. Operands that promote wrap instead.
struct ArgumentRange {
  double lowest, highest;
};
ArgumentRange getArgumentRange(mlir::Type number, mlir::Type dtype);
/// Whether eager accepts `value` as such an argument.
bool fitsDtype(mlir::Attribute value, mlir::Type dtype);

} // namespace tenon

#endif // TENON_DIALECT_CONSTANTS_H
