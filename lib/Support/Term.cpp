#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon {

static Term splat(ImplicitLocOpBuilder &b, Type type, TypedAttr element) {
  if (auto shaped = dyn_cast<ShapedType>(type))
    element = DenseElementsAttr::get(shaped, Attribute(element));
  return {b, arith::ConstantOp::create(b, element)};
}

static Term makeInteger(ImplicitLocOpBuilder &b, Type type, int64_t value) {
  Type element = getElementTypeOrSelf(type);
  unsigned width = element.isIndex() ? 64 : element.getIntOrFloatBitWidth();
  return splat(b, type,
               b.getIntegerAttr(element, APInt(64, value).trunc(width)));
}

Term makeConstant(ImplicitLocOpBuilder &b, Type type, double value) {
  Type element = getElementTypeOrSelf(type);
  if (isa<FloatType>(element))
    return splat(b, type, b.getFloatAttr(element, value));
  return makeInteger(b, type, int64_t(value));
}

Term Term::like(double constant) const {
  return makeConstant(*builder, getType(), constant);
}

Term Term::likeBits(int64_t constant) const {
  return makeInteger(*builder, getType(), constant);
}

Term Term::operator-() const {
  return isFloat() ? apply<arith::NegFOp>() : like(0) - *this;
}

Term Term::addProduct(Term lhs, Term rhs) const {
  constexpr auto contract = arith::FastMathFlags::contract;
  Value product = arith::MulFOp::create(*builder, lhs, rhs, contract);
  return {*builder, arith::AddFOp::create(*builder, value, product, contract)};
}

Term Term::compare(Term rhs, Predicate ordered,
                   arith::CmpIPredicate integer) const {
  if (isFloat())
    return {*builder,
            builder->createOrFold<arith::CmpFOp>(ordered, value, rhs.value)};
  return {*builder,
          builder->createOrFold<arith::CmpIOp>(integer, value, rhs.value)};
}

} // namespace tenon
