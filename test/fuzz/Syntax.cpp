// Ops and attributes: whatever parses and verifies prints as text that does.

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"
#include "tenon/Compiler/Source.h"
#include "tenon/Dialect/Dialect.h"

using namespace mlir;

/// Making a context takes far longer than a parse, but it never frees a type.
static MLIRContext &getContext() {
  static std::optional<MLIRContext> context;
  static unsigned uses = 0;
  if (uses++ % 1000 == 0) {
    context.emplace(MLIRContext::Threading::DISABLED);
    context->loadDialect<tenon::TenonDialect, func::FuncDialect>();
    context->getDiagEngine().registerHandler([](Diagnostic &) {});
  }
  return *context;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  auto source = expectedToOptional(
      tenon::prepareSource(llvm::MemoryBuffer::getMemBufferCopy({data, size})));
  // Bytecode's reader is upstream's.
  if (!source || (*source)->getBuffer().starts_with("ML"))
    return -1;
  MLIRContext &context = getContext();
  if (auto module =
          parseSourceString<ModuleOp>((*source)->getBuffer(), &context)) {
    std::string text;
    llvm::raw_string_ostream out(text);
    module->print(out);
    if (!parseSourceString<ModuleOp>(text, &context))
      abort();
  }
  return 0;
}
