#include "tenon/Dialect/Checks.h"

#include "mlir/IR/Matchers.h"
#include "tenon/Dialect/TensorBuilder.h"
#include "tenon/Runtime/Failure.h"

using namespace mlir;

namespace tenon {

namespace {
struct Kind {
  StringLiteral name;
  TenonErrorCode code;
};
} // namespace

static constexpr std::array<Kind, 5> kKinds{{{"index", TenonIndexError},
                                             {"size", TenonSizeError},
                                             {"division", TenonDivisionError},
                                             {"matrix", TenonMatrixError},
                                             {"value", TenonValueError}}};

static std::optional<TenonErrorCode> parseKind(StringRef name) {
  const auto *found = std::ranges::find(kKinds, name, &Kind::name);
  return found == kKinds.end() ? std::nullopt : std::optional(found->code);
}

static StringRef getKindName(TenonErrorCode code) {
  return std::ranges::find(kKinds, code, &Kind::code)->name;
}

LogicalResult CheckOp::verify() {
  if (!parseKind(getKind()))
    return emitOpError()
           << "has the kind \"" << getKind()
           << "\"; the kinds are index, size, division, matrix and value";
  if (getValues().size() > runtime::kMaxCheckValues)
    return emitOpError() << "reports more than " << runtime::kMaxCheckValues
                         << " values";
  if (size_t holes = getDetail().count("{}"); holes != getValues().size())
    return emitOpError() << "has " << getValues().size()
                         << " values, but its detail has " << holes << " '{}'";
  if (getEquates() && getValues().size() != 2)
    return emitOpError("needs two values to equate");
  return success();
}

/// check(true) -> nothing
LogicalResult CheckOp::canonicalize(CheckOp op, PatternRewriter &rewriter) {
  if (!matchPattern(op.getHolds(), m_One()))
    return failure();
  rewriter.eraseOp(op);
  return success();
}

void emitCheck(ImplicitLocOpBuilder &b, Value condition, const Twine &cause,
               const CheckDetail &detail) {
  if (matchPattern(condition, m_One()))
    return;
  NameLoc op = findOrigin(b.getLoc());
  CheckOp::create(b, condition, getKindName(detail.code),
                  formatSourceLine(b.getLoc()) +
                      (op ? "'" + op.getName().str() + "' op " : "") +
                      cause.str(),
                  detail.format, detail.values, detail.equates);
}

TenonErrorCode getErrorCode(CheckOp check) {
  return parseKind(check.getKind()).value_or(TenonValueError);
}

TenonErrorCode getErrorCode(cf::AssertOp assertion) {
  auto kind = assertion->getAttrOfType<StringAttr>(kCheckKindAttr);
  return parseKind(kind ? kind.strref() : "").value_or(TenonValueError);
}

std::string encodeCheck(CheckOp check) {
  return runtime::encodeCheck(getErrorCode(check), check.getMessage(),
                              check.getDetail());
}

void convertChecksToAsserts(Operation *root) {
  IRRewriter rewriter(root->getContext());
  root->walk([&](CheckOp check) {
    rewriter.setInsertionPoint(check);
    auto assertion = cf::AssertOp::create(
        rewriter, check.getLoc(), check.getHolds(), check.getMessageAttr());
    if (getErrorCode(check) != TenonValueError)
      assertion->setAttr(kCheckKindAttr, check.getKindAttr());
    if (check.getEquates())
      assertion->setAttr(kCheckEquatesAttr, rewriter.getUnitAttr());
    rewriter.eraseOp(check);
  });
}

void convertAssertsToChecks(Operation *root) {
  IRRewriter rewriter(root->getContext());
  root->walk([&](cf::AssertOp assertion) {
    rewriter.setInsertionPoint(assertion);
    CheckDetail detail;
    // Another tool may have folded the comparison away.
    if (auto compare = assertion.getArg().getDefiningOp<arith::CmpIOp>();
        assertion->hasAttr(kCheckEquatesAttr) && compare &&
        compare.getPredicate() == arith::CmpIPredicate::eq &&
        compare.getLhs().getType().isIndex())
      detail = CheckDetail::ofEqualSizes(compare.getLhs(), compare.getRhs());
    rewriter.replaceOpWithNewOp<CheckOp>(
        assertion, assertion.getArg(), getKindName(getErrorCode(assertion)),
        assertion.getMsg(), detail.format, detail.values, detail.equates);
  });
}

} // namespace tenon
