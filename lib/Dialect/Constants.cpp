#include "tenon/Dialect/Constants.h"

#include "mlir/IR/Matchers.h"
#include "tenon/Dialect/Ops.h"
#include "llvm/ADT/APSInt.h"

using namespace mlir;

namespace tenon {

Attribute stripDevice(Attribute constant) {
  auto placed = dyn_cast_if_present<PlacedAttr>(constant);
  return placed ? placed.getValue() : constant;
}

Attribute getSplatValue(Attribute constant) {
  constant = stripDevice(constant);
  if (auto elements = dyn_cast_if_present<SplatElementsAttr>(constant))
    return elements.getSplatValue<Attribute>();
  return isa_and_present<IntegerAttr, FloatAttr, ArrayAttr>(constant) ? constant
                                                                      : nullptr;
}

Attribute getSplatValue(Value value) {
  // A `full` of dynamic sizes does not fold, but is a splat all the same.
  Operation *source = value.getDefiningOp();
  if (isa_and_present<FullOp, FullLikeOp>(source)) {
    Attribute fill = getSplatValue(source->getOperand(isa<FullLikeOp>(source)));
    Type dtype = getDtype(value);
    return fill && fitsDtype(fill, dtype) ? convertValue(fill, dtype) : nullptr;
  }
  Attribute constant;
  matchPattern(value, m_Constant(&constant));
  return getSplatValue(constant);
}

static llvm::APSInt getInteger(IntegerAttr value) {
  Type type = value.getType();
  return llvm::APSInt(value.getValue(),
                      type.isUnsignedInteger() || type.isInteger(1));
}

static Attribute convertToFloat(Attribute value, FloatType dtype) {
  constexpr auto nearest = APFloat::rmNearestTiesToEven;
  const llvm::fltSemantics &through =
      cast<FloatType>(getComputeDtype(dtype)).getFloatSemantics();
  APFloat result(through);
  bool inexact = false;
  if (auto integer = dyn_cast<IntegerAttr>(value)) {
    result.convertFromAPInt(integer.getValue(), getInteger(integer).isSigned(),
                            nearest);
  } else {
    result = cast<FloatAttr>(value).getValue();
    result.convert(through, nearest, &inexact);
  }
  result.convert(dtype.getFloatSemantics(), nearest, &inexact);
  return FloatAttr::get(dtype, result);
}

Attribute convertValue(Attribute value, Type dtype) {
  if (dtype.isInteger(1))
    return BoolAttr::get(dtype.getContext(), !hasValue(value, 0));
  auto parts = dyn_cast<ArrayAttr>(value);
  Attribute real = parts ? parts[0] : value;
  if (auto complex = dyn_cast<ComplexType>(dtype)) {
    Type part = complex.getElementType();
    return ArrayAttr::get(
        dtype.getContext(),
        {convertValue(real, part),
         parts ? convertValue(parts[1], part) : FloatAttr::get(part, 0.0)});
  }
  if (auto floating = dyn_cast<FloatType>(dtype))
    return convertToFloat(real, floating);

  unsigned width = dtype.getIntOrFloatBitWidth();
  if (auto integer = dyn_cast<IntegerAttr>(real))
    return IntegerAttr::get(dtype,
                            APInt(getInteger(integer).extOrTrunc(width)));
  llvm::APSInt result(width, dtype.isUnsignedInteger());
  bool exact = false;
  if (cast<FloatAttr>(real).getValue().convertToInteger(
          result, APFloat::rmTowardZero, &exact) == APFloat::opInvalidOp)
    return {};
  return IntegerAttr::get(dtype, APInt(result));
}

static double getDouble(Attribute value) {
  if (auto integer = dyn_cast<IntegerAttr>(value))
    return double(getInteger(integer).getExtValue());
  return cast<FloatAttr>(value).getValueAsDouble();
}

bool hasValue(Attribute value, double number) {
  if (auto parts = dyn_cast_if_present<ArrayAttr>(value))
    return hasValue(parts[0], number) && hasValue(parts[1], 0);
  return value && getDouble(value) == number;
}

ArgumentRange getArgumentRange(Type number, Type dtype) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  Type real = getRealDtype(dtype);
  if (real.isInteger(1) || real == number || number.isInteger(1))
    return {-infinity, infinity};
  if (auto floating = dyn_cast<FloatType>(real)) {
    double largest =
        APFloat::getLargest(floating.getFloatSemantics()).convertToDouble();
    return {-largest, largest};
  }
  double span = std::ldexp(1, int(real.getIntOrFloatBitWidth()));
  if (!real.isUnsignedInteger())
    return {-span / 2, span / 2 - 1};
  // A negative int may stand for its two's complement.
  return {isa<IntegerType>(number) ? 1 - span : 0, span - 1};
}

bool fitsDtype(Attribute value, Type dtype) {
  if (auto parts = dyn_cast<ArrayAttr>(value))
    return fitsDtype(parts[0], dtype) &&
           (isa<ComplexType>(dtype) ? fitsDtype(parts[1], dtype)
                                    : hasValue(parts[1], 0));
  double number = getDouble(value);
  if (!std::isfinite(number))
    return getCategory(dtype) != Category::Integer;
  ArgumentRange range =
      getArgumentRange(cast<TypedAttr>(value).getType(), dtype);
  return number >= range.lowest && number <= range.highest;
}

} // namespace tenon
