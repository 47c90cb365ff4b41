// The one way from a module to code that runs, for the tools and for Python.

#ifndef TENON_COMPILER_EXECUTABLE_H
#define TENON_COMPILER_EXECUTABLE_H

#include "mlir/IR/BuiltinOps.h"
#include "tenon/Compiler/Pipelines.h"
#include "tenon/Target/Target.h"
#include "llvm/Support/Error.h"

namespace tenon {

/// The public functions of a module, loaded in this process. It does not need
/// the module or its context to live on.
class Executable {
public:
  explicit Executable(std::unique_ptr<LoadedModule> loaded)
      : loaded(std::move(loaded)) {}

  /// Verifies and compiles a copy of `module`. On failure it emits diagnostics
  /// and returns null.
  static std::unique_ptr<Executable> compile(mlir::ModuleOp module,
                                             const CompileOptions &options);
  /// Loads a library that `standalone::writeLibrary` made. It is defined beside
  /// that.
  static llvm::Expected<std::unique_ptr<Executable>> open(llvm::StringRef path);

  llvm::ArrayRef<runtime::Function> getFunctions() const {
    return loaded->functions;
  }
  const runtime::Function *lookup(llvm::StringRef name) const;
  /// Gives back the memory that waits for the next call.
  void trim() const;

private:
  std::unique_ptr<LoadedModule> loaded;
};

} // namespace tenon

#endif // TENON_COMPILER_EXECUTABLE_H
