// PyTorch's dtypes and its type promotion. Verifiers, builders, rewrites and
// lowerings all ask here.

#ifndef TENON_DIALECT_PROMOTION_H
#define TENON_DIALECT_PROMOTION_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/TypeRange.h"

namespace tenon {

inline constexpr int64_t kMaxRank = 16;
inline constexpr int64_t kMaxElements = int64_t(1) << 48;

bool isDtype(mlir::Type type);
/// A ranked tensor of a dtype, within the limits above.
bool isTensor(mlir::Type type);
/// The type of a Python bool, int, float or complex.
bool isNumber(mlir::Type type);
/// A number has the shape of a 0-d tensor.
llvm::ArrayRef<int64_t> getShapeOf(mlir::Type tensorOrNumber);

enum class Category : uint8_t { Bool, Integer, Float, Complex };
enum class Tier : uint8_t { Number, ZeroDim, Dimensioned };

Category getCategory(mlir::Type dtype);
Tier getTier(mlir::Type tensorOrNumber);

/// The narrowest dtype that both convert to, as `torch.promote_types`.
mlir::Type promoteDtypes(mlir::Type lhs, mlir::Type rhs);
/// The common dtype of tensors and numbers, as `torch.result_type`.
mlir::Type promoteOperands(mlir::TypeRange operands, mlir::Type defaultFloat);
/// Whether an in-place op may store `from` in `to`, as `torch.can_cast`.
bool canCast(mlir::Type from, mlir::Type to);
/// Whether `to` holds every value of `from`.
bool isLossless(mlir::Type from, mlir::Type to);

/// f32 for a 16-bit float, likewise for a complex one, and else `dtype`.
mlir::Type getComputeDtype(mlir::Type dtype);
/// The type of a complex dtype's parts, and else `dtype`.
mlir::Type getRealDtype(mlir::Type dtype);
/// What a lowered tensor holds for each part: signless, with bool as a byte.
mlir::Type getStorageType(mlir::Type dtype);
/// The type of the Python number that holds a value of `dtype`.
mlir::Type getNumberType(mlir::Type dtype);

/// How an op's dtypes follow from what its operands promote to.
enum class PromotionKind : uint8_t {
  Default,
  IntToFloat,
  AlwaysBool,
  AlwaysI64,
  ComplexToReal,
  ToI64,
};

/// The dtype that an op converts its operands to.
mlir::Type getCommonDtype(PromotionKind kind, mlir::TypeRange operands,
                          mlir::TypeAttr defaultDtype = {});
mlir::Type getResultDtype(PromotionKind kind, mlir::Type common);

/// The categories that an op is defined on.
enum class Domain : uint8_t {
  Any,
  /// No single operand is bool, whatever the others promote it to.
  NoBoolOperand,
  Numeric,
  Ordered,
  Real,
  Inexact,
  Integral,
  Bool,
  Integer,
  Float,
};

bool contains(Domain domain, mlir::Type dtype);
/// The categories in words: "integer or float".
llvm::StringRef describe(Domain domain);

struct ElementwiseRule {
  PromotionKind kind;
  Domain domain;
  /// The operands that promote.
  unsigned first = 0;
  unsigned count = 3;
  /// Operand 1 is read in the compute dtype if it has one element.
  bool preciseScale = false;

  bool promotes(unsigned index) const {
    return index >= first && index < first + count;
  }
  template <typename Range>
  Range getPromoted(Range operands) const {
    return operands.drop_front(first).take_front(count);
  }
};

} // namespace tenon

#endif // TENON_DIALECT_PROMOTION_H
