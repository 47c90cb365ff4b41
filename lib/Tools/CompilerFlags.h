// What `tensor-run` and `tensor-compile` share: their input, and its options.

#ifndef TENON_LIB_TOOLS_COMPILERFLAGS_H
#define TENON_LIB_TOOLS_COMPILERFLAGS_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "tenon/Compiler/Pipelines.h"
#include "tenon/Compiler/Source.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/SourceMgr.h"

namespace tenon {

struct CompilerFlags {
  template <typename Value>
  using Flag = llvm::cl::opt<Value>;
  using Help = llvm::cl::desc;

  llvm::cl::OptionCategory category{"Options"};
  llvm::cl::cat listed{category};
  Flag<std::string> path{llvm::cl::Positional, llvm::cl::init("-"),
                         Help("<.mlir file>"), listed};
  Flag<std::string> target{"target", llvm::cl::init("cpu"), listed};
  Flag<std::string> cpu{"cpu", llvm::cl::init("host"), listed,
                        Help("The LLVM processor name to compile for")};
  Flag<std::string> tune{
      "tune", listed, Help("The processor to schedule for (default: --cpu)")};
  Flag<bool> fastMath{"fast-math", listed,
                      Help("Opt in to the inexact identities")};
  Flag<std::string> chip{"chip", listed,
                         Help("sm_80 or sm_90, or IREE's name for a chip")};
  Flag<bool> tf32{"tf32", listed, Help("Let f32 products on a GPU use TF32")};
  Flag<bool> deterministic{
      "deterministic", listed,
      Help("Keep the order of a scatter's updates on a GPU")};
  Flag<std::string> libdevice{
      "libdevice", listed,
      Help("The path of libdevice.10.bc (default: the CUDA toolkit's)")};

  CompileOptions getOptions() const {
    CompileOptions options{target, cpu, tune, fastMath, chip, tf32, libdevice};
    options.deterministic = deterministic;
    return options;
  }
};

/// A module, whose diagnostics print with its lines.
class InputModule {
public:
  explicit InputModule(std::unique_ptr<llvm::MemoryBuffer> source) {
    mlir::DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
    context.printOpOnDiagnostic(false);
    sources.AddNewSourceBuffer(std::move(source), {});
    module = parseSource(sources, &context);
  }
  /// Null if it does not parse.
  mlir::ModuleOp get() const { return module.get(); }

private:
  llvm::SourceMgr sources;
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  mlir::SourceMgrDiagnosticHandler diagnostics{sources, &context};
  mlir::OwningOpRef<mlir::ModuleOp> module;
};

} // namespace tenon

#endif // TENON_LIB_TOOLS_COMPILERFLAGS_H
