#include "tenon/Codegen/Kernel.h"
#include "tenon/Codegen/Passes.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_REPORTKERNELSPASS
#include "tenon/Codegen/Passes.h.inc"

namespace {
struct ReportKernelsPass : impl::ReportKernelsPassBase<ReportKernelsPass> {
  void runOnOperation() override {
    markAllAnalysesPreserved();
    SymbolTable symbols(getOperation());
    getOperation().walk([&](func::CallOp call) {
      if (!symbols.lookup(call.getCallee())->hasAttr(kKernelAttr))
        return;
      InFlightDiagnostic remark = emitRemark(call.getLoc())
                                  << "launches " << call.getCallee();
      // A part of an op is located at the op's name, around its line.
      call.getLoc()->walk([&](Location loc) {
        auto named = dyn_cast<NameLoc>(loc);
        if (named)
          remark.attachNote(named.getChildLoc()) << named.getName().strref();
        return named ? WalkResult::skip() : WalkResult::advance();
      });
    });
  }
};
} // namespace

} // namespace tenon
