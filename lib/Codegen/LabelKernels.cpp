#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "tenon/Codegen/Passes.h"
#include "tenon/Codegen/RuntimeCalls.h"
#include "tenon/Dialect/Kernel/Ops.h"
#include "tenon/Dialect/TensorBuilder.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_LABELKERNELSPASS
#include "tenon/Codegen/Passes.h.inc"

/// "kernel_0: mul, softmax".
static std::string getLabel(kernel::LaunchOp call) {
  llvm::SetVector<StringRef> names;
  for (NameLoc origin : getOrigins(call.getLoc()))
    names.insert(origin.getName().strref().split('.').second);
  return call.getCallee().str() + (names.empty() ? "" : ": ") +
         llvm::join(names, ", ");
}

namespace {
struct LabelKernelsPass : impl::LabelKernelsPassBase<LabelKernelsPass> {
  void runOnOperation() override {
    if (failed(requireOutlined(*this, getOperation())))
      return signalPassFailure();
    SymbolTable symbols(getOperation());
    llvm::StringMap<LLVM::GlobalOp> labels;
    getOperation().walk([&](kernel::LaunchOp call) {
      std::string label = getLabel(call);
      LLVM::GlobalOp &global = labels[label];
      if (!global)
        global = addString(symbols, "label." + std::to_string(labels.size()),
                           label, LLVM::Linkage::Private);
      ImplicitLocOpBuilder b(call.getLoc(), call);
      callRuntime(b, symbols, "tenonEnterKernel",
                  LLVM::AddressOfOp::create(b, global).getResult());
    });
  }
};
} // namespace

} // namespace tenon
