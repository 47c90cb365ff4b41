#include "tenon/Dialect/Inference.h"

#include "mlir/IR/TypeUtilities.h"
#include "tenon/Dialect/Ops.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;

namespace tenon {

Type getDtype(Value tensorOrNumber) {
  return getElementTypeOrSelf(tensorOrNumber);
}

std::string formatShape(ArrayRef<int64_t> shape) {
  auto sizes = llvm::map_to_vector(shape, [](int64_t size) {
    return ShapedType::isDynamic(size) ? "?" : std::to_string(size);
  });
  return "[" + llvm::join(sizes, ", ") + "]";
}

std::string formatType(Type type) { return llvm::to_string(type); }

bool mayEqual(int64_t lhs, int64_t rhs) {
  return lhs == rhs || ShapedType::isDynamic(lhs) || ShapedType::isDynamic(rhs);
}

bool areCompatible(TypeRange lhs, TypeRange rhs) {
  return llvm::equal(lhs, rhs, [](Type a, Type b) {
    return getElementTypeOrSelf(a) == getElementTypeOrSelf(b) &&
           succeeded(verifyCompatibleShape(a, b));
  });
}

InFlightDiagnostic Inference::error() const {
  if (!loc)
    return {};
  return emitError(*loc) << "'" << opName << "' op ";
}

LogicalResult Inference::require(bool condition, const Twine &message) const {
  if (condition)
    return success();
  error() << message;
  return failure();
}

LogicalResult Inference::yield(Type type) {
  results.push_back(type);
  return success();
}

LogicalResult Inference::yield(ArrayRef<int64_t> shape, Type dtype) {
  auto type = RankedTensorType::get(shape, dtype);
  if (failed(require(isTensor(type), "gives a result of shape " +
                                         formatShape(shape) +
                                         ", past the limits of rank 16 and "
                                         "2^48 elements")))
    return failure();
  return yield(type);
}

LogicalResult Inference::broadcast(Shape &shape,
                                   ArrayRef<int64_t> other) const {
  Shape result = shape;
  if (other.size() > result.size())
    result.insert(result.begin(), other.size() - result.size(), 1);
  for (auto [size, next] :
       llvm::zip(llvm::reverse(result), llvm::reverse(other))) {
    if (size == 1 || (ShapedType::isDynamic(size) && next != 1))
      size = next;
    else if (next != 1 && !mayEqual(size, next))
      return require(false, "cannot broadcast shapes " + formatShape(shape) +
                                " and " + formatShape(other) + ": sizes " +
                                Twine(size) + " and " + Twine(next) +
                                " differ, and neither is 1");
  }
  shape = std::move(result);
  return success();
}

LogicalResult Inference::checkBroadcastsTo(StringRef what,
                                           ArrayRef<int64_t> from,
                                           ArrayRef<int64_t> to) const {
  bool fits = from.size() <= to.size() &&
              llvm::equal(from, to.take_back(from.size()),
                          [](int64_t size, int64_t target) {
                            return size == 1 || mayEqual(size, target);
                          });
  return fits
             ? success()
             : require(false, "cannot broadcast " + what + " of shape " +
                                  formatShape(from) + " to " + formatShape(to));
}

LogicalResult Inference::checkShape(StringRef what, Value value,
                                    ArrayRef<int64_t> shape) const {
  ArrayRef<int64_t> actual = getShapeOf(value.getType());
  return llvm::equal(actual, shape, mayEqual)
             ? success()
             : require(false, "needs " + what + " of shape " +
                                  formatShape(shape) + ", but has one of " +
                                  formatShape(actual));
}

LogicalResult Inference::checkDomain(StringRef what, Value value,
                                     Domain domain) const {
  return contains(domain, getDtype(value))
             ? success()
             : require(false, "needs " + what + " of " + describe(domain) +
                                  " dtype, but has one of " +
                                  formatType(getDtype(value)));
}

LogicalResult Inference::checkSameDtype(ArrayRef<Value> values) const {
  Type dtype = getDtype(values.front());
  for (Value value : values) {
    if (!value || getDtype(value) == dtype)
      continue;
    InFlightDiagnostic diagnostic = error();
    diagnostic << "has operands of dtypes " << formatType(dtype) << " and "
               << formatType(getDtype(value));
    if (loc)
      diagnostic.attachNote() << "this op does not promote; cast one of them";
    return failure();
  }
  return success();
}

LogicalResult Inference::checkDims(ArrayRef<int64_t> dims, Value tensor) const {
  int64_t rank = getTensorType(tensor).getRank();
  for (auto [position, dim] : llvm::enumerate(dims)) {
    if (failed(require(dim >= 0 && dim < rank, "names dimension " + Twine(dim) +
                                                   " of a tensor of rank " +
                                                   Twine(rank))) ||
        failed(require(!llvm::is_contained(dims.take_front(position), dim),
                       "names dimension " + Twine(dim) + " twice")))
      return failure();
  }
  return success();
}

LogicalResult Inference::checkSizes(StringRef what, ArrayRef<int64_t> list,
                                    ValueRange operands,
                                    bool allowNegative) const {
  size_t dynamic = llvm::count_if(list, ShapedType::isDynamic);
  if (failed(require(dynamic == operands.size(),
                     "needs an operand for each dynamic entry of its " + what)))
    return failure();
  return require(allowNegative ||
                     llvm::all_of(list,
                                  [](int64_t size) {
                                    return size >= 0 ||
                                           ShapedType::isDynamic(size);
                                  }),
                 "has a negative entry in its " + what);
}

LogicalResult Inference::checkScale(StringRef name, Value scale) const {
  Type dtype = getElementTypeOrSelf(results.front());
  return require(!scale || !isa<ComplexType>(scale.getType()) ||
                     isa<ComplexType>(dtype),
                 "has a complex " + name + ", but a real result");
}

LogicalResult Inference::checkAlpha(Value alpha) const {
  if (!alpha)
    return success();
  Category result = getCategory(getElementTypeOrSelf(results.front()));
  Category own = getCategory(alpha.getType());
  if (failed(require(own != Category::Bool || result == Category::Bool,
                     "has a bool alpha, which only a bool result allows")) ||
      failed(require(own != Category::Float || result >= Category::Float,
                     "has a float alpha, but an integer or bool result; alpha "
                     "does not promote, so cast an operand")))
    return failure();
  return checkScale("alpha", alpha);
}

LogicalResult Inference::elementwise(ElementwiseRule rule, ValueRange operands,
                                     TypeAttr defaultDtype) {
  Shape shape;
  for (Value operand : operands)
    if (failed(broadcast(shape, getShapeOf(operand.getType()))))
      return failure();

  ValueRange promoted = rule.getPromoted(operands);
  if (rule.domain == Domain::NoBoolOperand)
    for (Value operand : promoted)
      if (failed(require(!getDtype(operand).isInteger(1),
                         "is not defined on a bool operand; use logical_xor or "
                         "logical_not, or cast it")))
        return failure();

  Type common = getCommonDtype(rule.kind, TypeRange(promoted), defaultDtype);
  if (!contains(rule.domain, common))
    return require(false, "is defined on " + describe(rule.domain) +
                              " dtypes, but its operands promote to " +
                              formatType(common));
  return yield(shape, getResultDtype(rule.kind, common));
}

LogicalResult Inference::reduction(PromotionKind kind, Domain domain,
                                   Value input, ArrayRef<int64_t> dims,
                                   bool keepdim, bool hasIdentity) {
  if (failed(checkDims(dims, input)) ||
      failed(checkDomain("an input", input, domain)))
    return failure();
  Shape shape;
  for (auto [dim, size] : llvm::enumerate(getShapeOf(input.getType()))) {
    bool reduced = llvm::is_contained(dims, int64_t(dim));
    if (failed(require(!reduced || hasIdentity || size != 0,
                       "cannot reduce dimension " + Twine(dim) +
                           ", which is empty")))
      return failure();
    if (!reduced || keepdim)
      shape.push_back(reduced ? 1 : size);
  }
  return yield(shape,
               getResultDtype(kind, getCommonDtype(kind, input.getType())));
}

LogicalResult Inference::along(PromotionKind kind, Domain domain, Value input,
                               int64_t dim) {
  if (failed(checkDims(dim, input)) ||
      failed(checkDomain("an input", input, domain)))
    return failure();
  return yield(getShapeOf(input.getType()),
               getResultDtype(kind, getCommonDtype(kind, input.getType())));
}

/// Names the rule that someone who declared `declared` probably overlooked.
static std::string explainPromotion(ElementwiseOp op, Type declared) {
  ElementwiseRule rule = op.getRule();
  Type common = op.getCommonDtype();
  std::string wanted = formatType(declared), actual = formatType(common);
  if (rule.kind == PromotionKind::AlwaysBool)
    return "this op gives i1, whatever its operands are";
  if (rule.kind == PromotionKind::ComplexToReal && declared == common)
    return "this op gives a real result for complex operands";
  if (rule.kind == PromotionKind::IntToFloat && isa<IntegerType>(declared))
    return "this op computes integers in the default dtype; cast the result";

  TypeRange operands(rule.getPromoted(ValueRange(op->getOperands())));
  bool hasDeciding = llvm::any_of(operands, [&](Type type) {
    return getTier(type) != Tier::Number &&
           getElementTypeOrSelf(type) == common;
  });
  for (Type type : operands) {
    if (getElementTypeOrSelf(type) != declared ||
        getTier(type) == Tier::Dimensioned || !canCast(common, declared))
      continue;
    if (hasDeciding)
      return (getTier(type) == Tier::Number ? "a number"
                                            : "a 0-d " + wanted + " operand") +
             " does not widen a " + actual +
             " tensor; cast the tensor to compute in " + wanted;
    if (getTier(type) == Tier::Number)
      return "a float number gives the default dtype; set default_dtype, or "
             "cast the number to a 0-d tensor";
  }
  return "the highest category wins, then the widest dtype of the highest tier "
         "in it; cast the operands or the result to get " +
         wanted;
}

LogicalResult compareResultTypes(Operation *op, TypeRange inferred) {
  for (auto [declared, type] : llvm::zip(op->getResultTypes(), inferred)) {
    Type declaredDtype = getElementTypeOrSelf(declared);
    Type dtype = getElementTypeOrSelf(type);
    if (declaredDtype != dtype) {
      auto elementwise = dyn_cast<ElementwiseOp>(op);
      bool promoted = elementwise && elementwise.getCommonDtype() == dtype;
      InFlightDiagnostic error =
          emitError(op->getLoc())
          << "'" << op->getName() << "' op declares element type "
          << formatType(declaredDtype) << ", but its operands "
          << (promoted ? "promote to " : "give ") << formatType(dtype);
      if (elementwise)
        error.attachNote() << explainPromotion(elementwise, declaredDtype);
      return error;
    }
    if (failed(verifyCompatibleShape(declared, type)))
      return emitError(op->getLoc())
             << "'" << op->getName() << "' op declares shape "
             << formatShape(getShapeOf(declared)) << ", but its operands give "
             << formatShape(getShapeOf(type));
  }
  return success();
}

} // namespace tenon
