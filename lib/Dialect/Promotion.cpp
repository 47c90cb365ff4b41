#include "tenon/Dialect/Promotion.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;

namespace tenon {

static bool isFloatDtype(Type type) {
  return isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(type);
}

bool isDtype(Type type) {
  if (auto integer = dyn_cast<IntegerType>(type))
    return integer.isUnsignedInteger(8) ||
           (integer.isSignless() &&
            llvm::is_contained({1U, 8U, 16U, 32U, 64U}, integer.getWidth()));
  return isFloatDtype(getRealDtype(type));
}

bool isTensor(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || tensor.getEncoding() || tensor.getRank() > kMaxRank ||
      !isDtype(tensor.getElementType()))
    return false;
  int64_t elements = 1;
  for (int64_t size : tensor.getShape())
    if (size > 0 && llvm::MulOverflow(elements, size, elements))
      return false;
  return elements <= kMaxElements;
}

bool isNumber(Type type) {
  return isDtype(type) && type == getNumberType(type);
}

ArrayRef<int64_t> getShapeOf(Type tensorOrNumber) {
  auto tensor = dyn_cast<RankedTensorType>(tensorOrNumber);
  return tensor ? tensor.getShape() : ArrayRef<int64_t>();
}

Category getCategory(Type dtype) {
  if (isa<ComplexType>(dtype))
    return Category::Complex;
  if (isa<FloatType>(dtype))
    return Category::Float;
  return dtype.isInteger(1) ? Category::Bool : Category::Integer;
}

Tier getTier(Type tensorOrNumber) {
  if (!isa<TensorType>(tensorOrNumber))
    return Tier::Number;
  return getShapeOf(tensorOrNumber).empty() ? Tier::ZeroDim : Tier::Dimensioned;
}

Type promoteDtypes(Type lhs, Type rhs) {
  if (lhs == rhs)
    return lhs;
  if (isa<ComplexType>(lhs) || isa<ComplexType>(rhs))
    return ComplexType::get(
        promoteDtypes(getRealDtype(lhs), getRealDtype(rhs)));
  if (getCategory(lhs) != getCategory(rhs))
    return getCategory(lhs) > getCategory(rhs) ? lhs : rhs;
  unsigned width = lhs.getIntOrFloatBitWidth();
  if (width != rhs.getIntOrFloatBitWidth())
    return width > rhs.getIntOrFloatBitWidth() ? lhs : rhs;
  // Neither holds the other: f16 and bf16, or ui8 and i8.
  if (isa<FloatType>(lhs))
    return Float32Type::get(lhs.getContext());
  return IntegerType::get(lhs.getContext(), 16);
}

/// A lower tier counts only if its category is higher. Either may be null.
static Type combineTiers(Type higher, Type lower) {
  if (!higher || !lower)
    return higher ? higher : lower;
  if (getCategory(lower) <= getCategory(higher))
    return higher;
  return isa<FloatType>(higher) ? ComplexType::get(higher) : lower;
}

Type promoteOperands(TypeRange operands, Type defaultFloat) {
  std::array<Type, 3> tiers;
  for (Type operand : operands) {
    Tier tier = getTier(operand);
    Type dtype = getElementTypeOrSelf(operand);
    if (tier == Tier::Number && isa<FloatType>(dtype))
      dtype = defaultFloat;
    if (tier == Tier::Number && isa<ComplexType>(dtype))
      dtype = ComplexType::get(defaultFloat);
    Type &common = tiers[llvm::to_underlying(tier)];
    common = common ? promoteDtypes(common, dtype) : dtype;
  }
  auto [numbers, zeroDim, dimensioned] = tiers;
  return combineTiers(dimensioned, combineTiers(zeroDim, numbers));
}

bool canCast(Type from, Type to) {
  return getCategory(from) <= getCategory(to);
}

bool isLossless(Type from, Type to) {
  auto real = dyn_cast<FloatType>(getRealDtype(to));
  if (real && isa<IntegerType>(from))
    return from.getIntOrFloatBitWidth() <= real.getFPMantissaWidth();
  return promoteDtypes(from, to) == to;
}

Type getComputeDtype(Type dtype) {
  if (auto complex = dyn_cast<ComplexType>(dtype))
    return ComplexType::get(getComputeDtype(complex.getElementType()));
  return isa<Float16Type, BFloat16Type>(dtype)
             ? Float32Type::get(dtype.getContext())
             : dtype;
}

Type getRealDtype(Type dtype) {
  auto complex = dyn_cast<ComplexType>(dtype);
  return complex ? complex.getElementType() : dtype;
}

Type getStorageType(Type dtype) {
  if (auto integer = dyn_cast<IntegerType>(dtype))
    return IntegerType::get(dtype.getContext(),
                            std::max(integer.getWidth(), 8U));
  return getRealDtype(dtype);
}

Type getNumberType(Type dtype) {
  MLIRContext *context = dtype.getContext();
  switch (getCategory(dtype)) {
  case Category::Bool:
    return dtype;
  case Category::Integer:
    return IntegerType::get(context, 64);
  case Category::Float:
    return Float64Type::get(context);
  case Category::Complex:
    return ComplexType::get(Float64Type::get(context));
  }
  llvm_unreachable("unknown category");
}

Type getCommonDtype(PromotionKind kind, TypeRange operands,
                    TypeAttr defaultDtype) {
  MLIRContext *context = operands.front().getContext();
  Type defaultFloat =
      defaultDtype ? defaultDtype.getValue() : Float32Type::get(context);
  Type common = promoteOperands(operands, defaultFloat);
  if (!isa<IntegerType>(common))
    return common;
  if (kind == PromotionKind::IntToFloat)
    return defaultFloat;
  return kind == PromotionKind::ToI64 ? IntegerType::get(context, 64) : common;
}

Type getResultDtype(PromotionKind kind, Type common) {
  switch (kind) {
  case PromotionKind::AlwaysBool:
    return IntegerType::get(common.getContext(), 1);
  case PromotionKind::AlwaysI64:
    return IntegerType::get(common.getContext(), 64);
  case PromotionKind::ComplexToReal:
    return getRealDtype(common);
  default:
    return common;
  }
}

namespace {
/// A domain is a run of categories.
struct DomainInfo {
  Category lowest, highest;
  StringLiteral words;
};
} // namespace

static DomainInfo getInfo(Domain domain) {
  using enum Category;
  switch (domain) {
  case Domain::Any:
    return {Bool, Complex, "any"};
  case Domain::NoBoolOperand:
  case Domain::Numeric:
    return {Integer, Complex, "integer, float or complex"};
  case Domain::Ordered:
    return {Bool, Float, "bool, integer or float"};
  case Domain::Real:
    return {Integer, Float, "integer or float"};
  case Domain::Inexact:
    return {Float, Complex, "float or complex"};
  case Domain::Integral:
    return {Bool, Integer, "bool or integer"};
  case Domain::Bool:
    return {Bool, Bool, "bool"};
  case Domain::Integer:
    return {Integer, Integer, "integer"};
  case Domain::Float:
    return {Float, Float, "float"};
  }
  llvm_unreachable("unknown domain");
}

bool contains(Domain domain, Type dtype) {
  DomainInfo info = getInfo(domain);
  return getCategory(dtype) >= info.lowest &&
         getCategory(dtype) <= info.highest;
}

StringRef describe(Domain domain) { return getInfo(domain).words; }

} // namespace tenon
