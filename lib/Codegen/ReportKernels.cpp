#include "tenon/Codegen/Kernel.h"
#include "tenon/Codegen/Passes.h"
#include "tenon/Dialect/TensorBuilder.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_REPORTKERNELSPASS
#include "tenon/Codegen/Passes.h.inc"

namespace {
struct ReportKernelsPass : impl::ReportKernelsPassBase<ReportKernelsPass> {
  void runOnOperation() override {
    markAllAnalysesPreserved();
    SymbolTable symbols(getOperation());
    for (func::CallOp call : findLaunches(getOperation(), symbols)) {
      InFlightDiagnostic remark = emitRemark(call.getLoc())
                                  << "launches " << call.getCallee();
      for (NameLoc origin : getOrigins(call.getLoc())) {
        Diagnostic &note = remark.attachNote(origin.getChildLoc())
                           << origin.getName().strref();
        if (Type type = getOriginType(origin))
          note << " gives " << formatType(type);
      }
    }
  }
};
} // namespace

} // namespace tenon
