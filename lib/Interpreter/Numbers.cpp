// Upstream's ops on single numbers, most of which their own folders evaluate.

#include "Evaluation.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Builders.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tenon::interpreter {

static std::optional<Element> fromAttribute(Attribute value) {
  if (auto integer = dyn_cast_if_present<IntegerAttr>(value))
    return integer.getValue().getSExtValue();
  if (auto real = dyn_cast_if_present<FloatAttr>(value))
    return real.getValueAsDouble();
  if (auto parts = dyn_cast_if_present<ArrayAttr>(value))
    return Element::Complex(fromAttribute(parts[0])->getDouble(),
                            fromAttribute(parts[1])->getDouble());
  return std::nullopt;
}

static Attribute toAttribute(Element value, Type type) {
  Builder b(type.getContext());
  if (value.isIntegral())
    return b.getIntegerAttr(type, value.getInteger());
  return b.getFloatAttr(type, value.getDouble());
}

static std::optional<Element> foldNumbers(Evaluation &e) {
  // A folder may first rewrite its op in place, so it gets a copy.
  OwningOpRef<Operation *> copy = e.op->clone();
  SmallVector<OpFoldResult> folded;
  do {
    auto constants = llvm::map_to_vector(copy->getOperands(), [&](Value each) {
      return toAttribute(e.get(each).item(), each.getType());
    });
    if (failed(copy->fold(constants, folded)))
      return std::nullopt;
  } while (folded.empty());
  if (auto value = dyn_cast<Value>(folded.front()))
    return e.get(value).item();
  return fromAttribute(cast<Attribute>(folded.front()));
}

bool evaluateNumberOp(Evaluation &e) {
  if (auto select = dyn_cast<arith::SelectOp>(e.op);
      select && select.getCondition().getType().isInteger(1)) {
    bool holds = e.get(select.getCondition()).item().isTrue();
    e.yield(e.get(holds ? select.getTrueValue() : select.getFalseValue()));
    return true;
  }
  if (e.op->getNumResults() != 1 ||
      isa<ShapedType>(e.op->getResult(0).getType()))
    return false;
  auto read = [&](unsigned index) {
    return e.get(e.op->getOperand(index)).item();
  };
  auto result =
      TypeSwitch<Operation *, std::optional<Element>>(e.op)
          .Case<arith::TruncFOp, complex::ReOp>([&](auto) { return read(0); })
          .Case([&](complex::ImOp) { return read(0).imag(); })
          .Case([&](complex::CreateOp) {
            return Element::Complex(read(0).getDouble(), read(1).getDouble());
          })
          .Default([&](Operation *op) -> std::optional<Element> {
            if (!isa<complex::ConstantOp>(op) &&
                !isa_and_present<arith::ArithDialect, math::MathDialect>(
                    op->getDialect()))
              return std::nullopt;
            std::optional<Element> folded = foldNumbers(e);
            e.require(folded.has_value(), "has no result for these operands",
                      TenonValueError);
            return folded.value_or(0);
          });
  if (result)
    e.yield(e.generate({}, [&](Point) { return *result; }));
  return result.has_value();
}

} // namespace tenon::interpreter
