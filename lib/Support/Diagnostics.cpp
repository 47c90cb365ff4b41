#include "tenon/Support/Diagnostics.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/Remarks.h"

using namespace mlir;

namespace tenon {

void setFacts(Diagnostic &diagnostic, StringRef kind, ArrayRef<Fact> others) {
  Builder b(diagnostic.getLocation().getContext());
  SmallVector<NamedAttribute> facts{{"kind", b.getStringAttr(kind)}};
  for (auto [name, value] : others)
    facts.emplace_back(name, b.getStringAttr(value));
  diagnostic.getMetadata().emplace_back(b.getDictionaryAttr(facts));
}

DictionaryAttr getFacts(Diagnostic &diagnostic) {
  for (DiagnosticArgument &datum : diagnostic.getMetadata())
    if (datum.getKind() ==
        DiagnosticArgument::DiagnosticArgumentKind::Attribute)
      return dyn_cast<DictionaryAttr>(datum.getAsAttribute());
  return {};
}

InFlightDiagnostic emitRefusal(Location loc) {
  InFlightDiagnostic error = emitError(loc);
  setFacts(*error.getUnderlyingDiagnostic(), "refusal");
  return error;
}

void remarkMissed(Location loc, StringLiteral category, StringLiteral name,
                  StringRef reason) {
  remark::missed(loc, remark::RemarkOpts::name(name).category(category))
      << remark::reason("{0}", reason);
}

namespace {
struct Forwarder : remark::detail::MLIRRemarkStreamerBase {
  void streamOptimizationRemark(const remark::detail::Remark &remark) override {
    StringRef reason = remark.getArgs().front().val;
    InFlightDiagnostic diagnostic = emitRemark(remark.getLocation()) << reason;
    setFacts(*diagnostic.getUnderlyingDiagnostic(), remark.getCategoryName(),
             {{"reason", reason}});
  }
};
} // namespace

void forwardRemarks(MLIRContext *context) {
  if (context->getRemarkEngine())
    return;
  std::string ours =
      llvm::join_items('|', kFusionRemark, kCopyRemark, kInPlaceRemark);
  // Only a pattern that is no regular expression can fail.
  (void)remark::enableOptimizationRemarks(
      *context, std::make_unique<Forwarder>(),
      std::make_unique<remark::RemarkEmittingPolicyAll>(), {.missed = ours});
}

} // namespace tenon
