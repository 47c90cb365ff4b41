#include "Lowering.h"

#include "mlir/IR/DialectResourceBlobManager.h"
#include "tenon/Dialect/Constants.h"

using namespace mlir;

namespace tenon {

Parts Lowering::convertArgument(Value number, Type dtype) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  Parts parts = getNumber(number);
  Type type = number.getType();
  std::string cause = "has a number that " + formatType(dtype) + " cannot hold";
  auto [lowest, highest] = getArgumentRange(getRealDtype(type), dtype);
  for (Value part : parts) {
    if (highest == infinity)
      break;
    Term value(*this, convertScalar(*this, {part}, type, getF64Type())[0]);
    Term fits = (value >= lowest) & (value <= highest);
    if (!isa<IntegerType>(dtype))
      fits = fits | !(value.abs() < infinity);
    require(fits, cause);
  }
  if (parts.size() == 2 && contains(Domain::Real, dtype))
    require(Term(*this, parts[1]).eq(0), cause);

  parts = convertScalar(*this, parts, type, dtype);
  for (Value &part : parts)
    part = toStorage(*this, part, dtype);
  return parts;
}

static Indices getSizes(Lowering &b, auto op) {
  Indices sizes = b.getList(op.getStaticSizes(), op.getSizes());
  b.requireValid(sizes);
  return sizes;
}

static LogicalResult lowerFull(Lowering &b, FullOp op) {
  Indices sizes = getSizes(b, op);
  Type dtype = getDtype(op.getResult());
  Planes value{b.convertArgument(op.getValue(), dtype), {}, dtype};
  return b.replace(
      value.with(sizes, [&](Value part) { return b.fill(sizes, part); }));
}

static LogicalResult lowerIota(Lowering &b, IotaOp op) {
  Indices sizes = getSizes(b, op);
  return b.replace(b.map(sizes, b.getI64Type(), {}, [&](ValueRange) -> Parts {
    Index position = linearize(b.getLoopIndices(sizes.size()), sizes);
    return {arith::IndexCastOp::create(b, b.getI64Type(), position.get(b))};
  }));
}

/// The same bytes, or for bool and a complex splat the same values, as `type`.
static TypedAttr convertElements(ElementsAttr value, RankedTensorType type) {
  auto resource = dyn_cast<DenseResourceElementsAttr>(value);
  // Upstream takes one element for a splat, and cannot read a resource's.
  if (resource && type.getNumElements() <= 1)
    return DenseElementsAttr::getFromRawBuffer(type, resource.getData());
  if (value.getType() == type)
    return value;
  if (resource)
    return DenseResourceElementsAttr::get(type, resource.getRawHandle());
  auto dense = dyn_cast<DenseElementsAttr>(value);
  if (!dense)
    return {};
  if (dense.getElementType().isInteger(1))
    return dense.mapValues(type.getElementType(),
                           [](const APInt &bit) { return bit.zext(8); });
  return DenseElementsAttr::getFromRawBuffer(type, dense.getRawData());
}

/// Whether a resource has exactly the bytes that `type` needs.
static bool isComplete(ElementsAttr value, RankedTensorType type) {
  auto resource = dyn_cast<DenseResourceElementsAttr>(value);
  if (!resource)
    return isa<DenseElementsAttr>(value);
  AsmResourceBlob *blob = resource.getRawHandle().getBlob();
  return blob && int64_t(blob->getData().size()) ==
                     type.getNumElements() * type.getElementTypeBitWidth() / 8;
}

template <typename Op>
static LogicalResult lowerConstant(Lowering &b, Op op) {
  auto value = cast<ElementsAttr>(op.getValue());
  Type dtype = value.getElementType();
  Indices sizes(value.getShapedType().getShape());
  RankedTensorType type = getLoweredType(getTensorType(op.getResult()));
  if (!isComplete(value, type))
    return b.refuse("for a value that is not dense, or lacks its data");

  auto splat = dyn_cast_if_present<ArrayAttr>(getSplatValue(value));
  if (!splat)
    return b.replace(b.split(
        arith::ConstantOp::create(b, convertElements(value, type)), dtype));
  Planes planes{{}, sizes, dtype};
  for (TypedAttr part : splat.template getAsRange<TypedAttr>())
    planes.parts.push_back(b.fill(sizes, arith::ConstantOp::create(b, part)));
  return b.replace(planes);
}

void addFactoryLowerings(LoweringSet &set) {
  set.add(lowerFull)
      .add(lowerIota)
      .add(lowerConstant<ConstantOp>)
      .add(lowerConstant<arith::ConstantOp>);
}

} // namespace tenon
