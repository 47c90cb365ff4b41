#include "tenon/Codegen/Passes.h"
#include "tenon/Dialect/Kernel/Ops.h"
#include "tenon/Dialect/TensorBuilder.h"
#include "tenon/Support/Diagnostics.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_REPORTKERNELSPASS
#include "tenon/Codegen/Passes.h.inc"

/// "4x?xf32".
static std::string formatShape(Type type) {
  std::string text;
  for (int64_t size : getShapeOf(type))
    text += ShapedType::isDynamic(size) ? "?x" : std::to_string(size) + "x";
  return text + formatType(getElementTypeOrSelf(type));
}

namespace {
struct ReportKernelsPass : impl::ReportKernelsPassBase<ReportKernelsPass> {
  void runOnOperation() override {
    markAllAnalysesPreserved();
    if (failed(requireOutlined(*this, getOperation())))
      return signalPassFailure();
    getOperation().walk([](kernel::LaunchOp launch) {
      InFlightDiagnostic remark = emitRemark(launch.getLoc())
                                  << "launches " << launch.getCallee();
      setFacts(*remark.getUnderlyingDiagnostic(), "launch",
               {{"kernel", launch.getCallee()}});
      for (NameLoc origin : getOrigins(launch.getLoc())) {
        StringRef name = origin.getName();
        Diagnostic &note = remark.attachNote(origin.getChildLoc()) << name;
        Type type = getOriginType(origin);
        if (type)
          note << " gives " << formatType(type);
        setFacts(note, "fused-op",
                 {{"op", name.split('.').second},
                  {"result", type ? formatShape(type) : ""}});
      }
    });
  }
};
} // namespace

} // namespace tenon
