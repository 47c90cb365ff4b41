#include "Evaluation.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;

namespace tenon::interpreter {

/// Complex functions are computed with digits to spare.
using Wide = std::complex<long double>;
using std::exp2, std::expm1, std::log1p, std::log2;
static Wide exp2(Wide z) {
  return std::exp(z * std::numbers::ln2_v<long double>);
}
static Wide expm1(Wide z) { return std::exp(z) - 1.0L; }
static Wide log1p(Wide z) { return std::log(z + 1.0L); }
static Wide log2(Wide z) {
  return std::log(z) / std::numbers::ln2_v<long double>;
}

static Element applyMath(Element x, auto function) {
  return x.isComplex()
             ? x.like(Element::Complex(function(Wide(x.getComplex()))))
             : x.like(function(x.getDouble()));
}

/// Integers stay as they are.
static Element roundWith(Element x, double (*function)(double)) {
  return x.isIntegral() ? x : x.like(function(x.getDouble()));
}

static bool isNegative(Element x) { return x < x.like(0); }

static Element squareRoot(Element x) {
  return applyMath(x, [](auto v) { return std::sqrt(v); });
}

static Element truncatedRemainder(Element x, Element y) {
  if (!x.isIntegral())
    return x.like(std::fmod(x.getDouble(), y.getDouble()));
  return x.like(y.getInteger() == -1 ? 0 : x.getInteger() % y.getInteger());
}

static Element truncatedQuotient(Element x, Element y) {
  if (!x.isIntegral())
    return roundWith(x / y, std::trunc);
  return y.getInteger() == -1 ? -x : x.like(x.getInteger() / y.getInteger());
}

/// Whether truncating has rounded the quotient up.
static bool overshoots(Element x, Element y) {
  Element remainder = truncatedRemainder(x, y);
  return remainder.isTrue() && isNegative(remainder) != isNegative(y);
}

static Element flooredRemainder(Element x, Element y) {
  Element remainder = truncatedRemainder(x, y);
  return overshoots(x, y) ? remainder + y : remainder;
}

/// For floats, by the steps of Python's `//`.
static Element flooredQuotient(Element x, Element y) {
  Element excess = x.like(overshoots(x, y));
  if (x.isIntegral())
    return truncatedQuotient(x, y) - excess;
  if (!y.isTrue())
    return x / y;
  Element quotient = (x - truncatedRemainder(x, y)) / y - excess;
  if (!quotient.isTrue())
    return x.like(std::copysign(0.0, (x / y).getDouble()));
  Element whole = roundWith(quotient, std::floor);
  return x.like(0.5) < quotient - whole ? whole + x.like(1) : whole;
}

static Element raiseToPower(Element x, Element y) {
  if (!y.isTrue())
    return x.like(1);
  if (x.isComplex())
    return x.like(
        Element::Complex(std::pow(Wide(x.getComplex()), Wide(y.getComplex()))));
  if (!x.isIntegral())
    return x.like(std::pow(x.getDouble(), y.getDouble()));
  if (isNegative(y) && std::abs(x.getDouble()) != 1)
    return x.like(0);
  Element result = x.like(1);
  for (uint64_t bits = y.getInteger(); bits; bits >>= 1, x = x * x)
    result = bits & 1 ? result * x : result;
  return result;
}

/// Eager has formulas for some exponents, if they are Python numbers.
static std::optional<Element> raiseToNumber(Element x, Element number) {
  Element one = x.like(1);
  auto is = [&](double value) { return number.getComplex() == value; };
  if (is(1) || is(2) || is(3))
    return is(1) ? x : is(2) ? x * x : x * x * x;
  if (!x.isIntegral() && (is(0.5) || is(-0.5)))
    return is(0.5) ? squareRoot(x) : one / squareRoot(x);
  if (!x.isIntegral() && (is(-1) || is(-2)))
    return is(-1) ? one / x : one / (x * x);
  return std::nullopt;
}

static Element shiftBits(Element x, Element y, bool left) {
  uint64_t count = y.getInteger();
  int64_t bits = x.getInteger();
  if (left)
    return x.like(count < 64 ? int64_t(uint64_t(bits) << count) : 0);
  return x.like(bits >> std::min<uint64_t>(count, 63));
}

static int64_t runPhilox(uint64_t key, uint64_t counter) {
  std::array<uint32_t, 4> words{uint32_t(counter), uint32_t(counter >> 32)};
  std::array<uint32_t, 2> keys{uint32_t(key), uint32_t(key >> 32)};
  for (int round = 0; round < 10; ++round) {
    uint64_t first = uint64_t(0xD2511F53) * words[0],
             second = uint64_t(0xCD9E8D57) * words[2];
    words = {uint32_t(second >> 32) ^ words[1] ^ keys[0], uint32_t(second),
             uint32_t(first >> 32) ^ words[3] ^ keys[1], uint32_t(first)};
    keys = {keys[0] + 0x9E3779B9, keys[1] + 0xBB67AE85};
  }
  return int64_t(uint64_t(words[1]) << 32 | words[0]);
}

/// Of the first and the last operand, in the dtype that the op computes in.
using Rule = Element (*)(Element x, Element y);

// clang-format off
#define RULE(name, formula) {name, [](Element x, Element y) -> Element { return formula; }}
#define MATH(name, formula) RULE(name, applyMath(x, [](auto v) { return formula; }))
static Rule findRule(StringRef name) {
  static const llvm::StringMap<Rule> rules{
      RULE("mul", x * y),
      RULE("div", x / y),
      RULE("floor_div", flooredQuotient(x, y)),
      RULE("trunc_div", truncatedQuotient(x, y)),
      RULE("remainder", flooredRemainder(x, y)),
      RULE("fmod", truncatedRemainder(x, y)),
      RULE("pow", raiseToPower(x, y)),
      RULE("maximum", greater(x, y)),
      RULE("minimum", lesser(x, y)),
      RULE("copysign", x.like(std::copysign(x.getDouble(), y.getDouble()))),
      RULE("atan2", x.like(std::atan2(x.getDouble(), y.getDouble()))),
      RULE("neg", -x),
      RULE("abs", !x.isIntegral() ? x.real().like(std::abs(x.getComplex())) : isNegative(x) ? -x : x),
      RULE("real", x.real()),
      RULE("imag", x.imag()),
      RULE("sign", isNegative(x) ? -1 : int(x.like(0) < x)),
      RULE("floor", roundWith(x, std::floor)),
      RULE("ceil", roundWith(x, std::ceil)),
      RULE("trunc", roundWith(x, std::trunc)),
      RULE("round", roundWith(x, std::nearbyint)),
      RULE("reciprocal", x.like(1) / x),
      RULE("sqrt", squareRoot(x)),
      RULE("rsqrt", x.like(1) / squareRoot(x)),
      MATH("exp", std::exp(v)),
      MATH("exp2", exp2(v)),
      MATH("expm1", expm1(v)),
      MATH("log", std::log(v)),
      MATH("log2", log2(v)),
      MATH("log10", std::log10(v)),
      MATH("log1p", log1p(v)),
      MATH("sin", std::sin(v)),
      MATH("cos", std::cos(v)),
      MATH("tan", std::tan(v)),
      MATH("asin", std::asin(v)),
      MATH("acos", std::acos(v)),
      MATH("atan", std::atan(v)),
      MATH("sinh", std::sinh(v)),
      MATH("cosh", std::cosh(v)),
      MATH("tanh", std::tanh(v)),
      MATH("sigmoid", decltype(v)(1) / (decltype(v)(1) + std::exp(-v))),
      RULE("erf", x.like(std::erf(x.getDouble()))),
      RULE("eq", x == y),
      RULE("ne", x != y),
      RULE("lt", x < y),
      RULE("le", x < y || x == y),
      RULE("gt", y < x),
      RULE("ge", y < x || x == y),
      RULE("isnan", x.isNan()),
      RULE("isinf", std::isinf(x.getDouble()) || std::isinf(x.imag().getDouble())),
      RULE("logical_not", !x.isTrue()),
      RULE("logical_and", x.isTrue() && y.isTrue()),
      RULE("logical_or", x.isTrue() || y.isTrue()),
      RULE("logical_xor", x.isTrue() != y.isTrue()),
      RULE("bitwise_not", x.getDtype() == TenonBool ? Element(!x.isTrue()) : ~x.getInteger()),
      RULE("bitwise_and", x.getInteger() & y.getInteger()),
      RULE("bitwise_or", x.getInteger() | y.getInteger()),
      RULE("bitwise_xor", x.getInteger() ^ y.getInteger()),
      RULE("shift_left", shiftBits(x, y, /*left=*/true)),
      RULE("shift_right", shiftBits(x, y, /*left=*/false)),
      RULE("philox", x.like(runPhilox(x.getInteger(), y.getInteger()))),
  };
  return rules.lookup(name);
}
#undef MATH
#undef RULE
// clang-format on

namespace {
/// An op's operands, as it reads them.
class Operands {
public:
  Operands(Evaluation &e, ElementwiseOp op)
      : compute(toDtype(getComputeDtype(op.getCommonDtype()))) {
    for (auto [index, operand] : llvm::enumerate(op->getOperands())) {
      tensors.push_back(e.get(operand));
      dtypes.push_back(toDtype(op.getOperandDtype(index)));
      shape = e.broadcast(shape, tensors.back().shape);
    }
  }

  Element at(size_t index, Point point) const {
    return tensors[index].at(point).to(dtypes[index]).to(compute);
  }
  Element last(Point point) const { return at(tensors.size() - 1, point); }

  TenonDtype compute;
  Shape shape;

private:
  Tensors tensors;
  SmallVector<TenonDtype> dtypes;
};
} // namespace

/// The product that `fastmath<contract>` lets a sum take unrounded.
static MulOp findFusedProduct(ElementwiseOp op) {
  auto product = op->getOperand(1).getDefiningOp<MulOp>();
  return product && getDtype(product) == op.getCommonDtype() &&
                 bitEnumContainsAny(op.getFastmath() & product.getFastmath(),
                                    arith::FastMathFlags::contract)
             ? product
             : MulOp();
}

static Tensor evaluateSum(Evaluation &e, ElementwiseOp op, Value given) {
  Operands terms(e, op);
  Element alpha =
      (given ? e.getArgument(given, op.getCommonDtype()) : 1).to(terms.compute);
  // Eager negates the number as it is, and the integer 0 has no sign.
  bool subtracts =
      isa<SubOp>(op) &&
      (!given || !isa<IntegerType>(given.getType()) || alpha.isTrue());
  std::optional<Operands> factors;
  if (MulOp product = findFusedProduct(op); product && !given)
    factors.emplace(e, product);
  return e.generate(terms.shape, [&](Point point) {
    Element scale = factors ? factors->at(0, point) : alpha;
    return multiplyAdd(subtracts ? -scale : scale,
                       (factors ? *factors : terms).at(1, point),
                       terms.at(0, point));
  });
}

static Tensor evaluateFusedAdd(Evaluation &e, ElementwiseOp op, Value given) {
  Operands terms(e, op);
  Element value =
      given ? e.getArgument(given, getComputeDtype(op.getCommonDtype())) : 1;
  return e.generate(terms.shape, [&](Point point) {
    Element x = terms.at(1, point), y = terms.at(2, point);
    x = value.getComplex() == 1.0 ? x : x * value;
    return multiplyAdd(x.like(1), isa<AddcmulOp>(op) ? x * y : x / y,
                       terms.at(0, point));
  });
}

static void checkNumbers(Evaluation &e, ElementwiseOp op) {
  for (Value operand : op.getRule().getPromoted(ValueRange(op->getOperands())))
    if (isNumber(operand.getType()))
      e.getArgument(operand, op.getCommonDtype());
}

static Tensor evaluate(Evaluation &e, WhereOp op) {
  ElementwiseOp generic = op;
  if (isa<IntegerType>(generic.getCommonDtype()))
    checkNumbers(e, op);
  Operands operands(e, op);
  return e.generate(operands.shape, [&](Point point) {
    return operands.at(operands.at(0, point).isTrue() ? 1 : 2, point);
  });
}

static Tensor evaluate(Evaluation &e, ClampOp op) {
  checkNumbers(e, op);
  Operands operands(e, op);
  return e.generate(operands.shape, [&](Point point) {
    Element x = operands.at(0, point);
    x = op.getMin() ? greater(x, operands.at(1, point)) : x;
    return op.getMax() ? lesser(x, operands.last(point)) : x;
  });
}

static Tensor evaluateRule(Evaluation &e, ElementwiseOp op) {
  Rule rule = findRule(op->getName().stripDialect());
  e.require(rule, "has no rule in the interpreter", TenonValueError);
  Operands operands(e, op);
  bool isIntegral = isa<IntegerType>(op.getCommonDtype());
  bool divides = isIntegral && op->hasTrait<MayRaise>();
  std::optional<Element> exponent;
  if (isa<PowOp>(op) && isNumber(op->getOperand(1).getType()))
    exponent = e.get(op->getOperand(1)).item();
  e.require(!(isIntegral && exponent && isNegative(*exponent)),
            "raises an integer to a negative power", TenonValueError);
  return e.generate(operands.shape, [&](Point point) {
    Element x = operands.at(0, point), y = operands.last(point);
    if (divides && !e.require(y.isTrue(), "divides an integer by zero",
                              TenonDivisionError))
      return x;
    std::optional<Element> special =
        exponent ? raiseToNumber(x, *exponent) : std::nullopt;
    return special ? *special : rule(x, y);
  });
}

static Tensor evaluate(Evaluation &e, BitcastOp op) {
  Tensor result = e.get(op.getInput());
  result.dtype = toDtype(op.getType());
  return result;
}

static Tensor evaluate(Evaluation &e, ComplexOp op) {
  const Tensor &real = e.get(op.getReal()), &imag = e.get(op.getImag());
  return e.generate(e.broadcast(real.shape, imag.shape), [&](Point point) {
    return Element::Complex(real.at(point).getDouble(),
                            imag.at(point).getDouble());
  });
}

static Tensor evaluate(Evaluation &e, InplaceOp op) {
  e.require(e.get(op.getTarget()).shape == e.get(op.getValue()).shape,
            "has a value of another shape than its target");
  return e.copy(e.get(op.getValue()));
}

bool evaluateElementwise(Evaluation &e) {
  TypeSwitch<Operation *>(e.op)
      .Case<AddOp, SubOp>(
          [&](auto op) { e.yield(evaluateSum(e, op, op.getAlpha())); })
      .Case<AddcmulOp, AddcdivOp>(
          [&](auto op) { e.yield(evaluateFusedAdd(e, op, op.getValue())); })
      .Case<WhereOp, ClampOp, BitcastOp, ComplexOp, InplaceOp>(
          [&](auto op) { e.yield(evaluate(e, op)); })
      .Case<CastOp, ItemOp, TypeAsOp, ToDeviceOp>(
          [&](auto op) { e.yield(e.copy(e.get(op.getInput()))); })
      .Case([&](ElementwiseOp op) { e.yield(evaluateRule(e, op)); });
  return !e.results.empty();
}

} // namespace tenon::interpreter
