// The one way from a module to code that runs, for the tools and for Python.

#ifndef TENON_COMPILER_EXECUTABLE_H
#define TENON_COMPILER_EXECUTABLE_H

#include "mlir/IR/BuiltinOps.h"
#include "tenon/Compiler/Pipelines.h"
#include "tenon/Runtime/CUDA/Driver.h"
#include "tenon/Runtime/Function.h"
#include "llvm/Support/Error.h"

namespace llvm::orc {
class LLJIT;
} // namespace llvm::orc

namespace tenon {

struct Artifact;

/// The public functions of a module, loaded in this process. It does not need
/// the module or its context to live on.
class Executable {
public:
  /// Verifies and compiles a copy of `module`. On failure it emits diagnostics
  /// and returns null.
  static std::unique_ptr<Executable> compile(mlir::ModuleOp module,
                                             const CompileOptions &options);
  /// Loads a library that `standalone::writeLibrary` made.
  static llvm::Expected<std::unique_ptr<Executable>> open(llvm::StringRef path);
  ~Executable();

  llvm::ArrayRef<runtime::Function> getFunctions() const { return functions; }
  const runtime::Function *lookup(llvm::StringRef name) const;
  /// Gives back the memory that waits for the next call.
  void trim() const;

private:
  Executable();

  llvm::LogicalResult compileNatively(mlir::ModuleOp source,
                                      CompileOptions options);
  llvm::LogicalResult compileWithIree(mlir::ModuleOp source,
                                      CompileOptions options);
  llvm::LogicalResult interpret(mlir::ModuleOp source,
                                const CompileOptions &options);
  void delegateTo(std::unique_ptr<runtime::Delegate> other,
                  std::vector<runtime::Signature> signatures);
  llvm::Error load(Artifact artifact, const runtime::cuda::Driver *driver);

  std::unique_ptr<llvm::orc::LLJIT> jit;
  std::unique_ptr<runtime::cuda::Program> program;
  std::unique_ptr<runtime::Delegate> delegate;
  std::vector<runtime::Function> functions;
};

} // namespace tenon

#endif // TENON_COMPILER_EXECUTABLE_H
