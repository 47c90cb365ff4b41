#ifndef TENON_COMPILER_NATIVETARGET_H
#define TENON_COMPILER_NATIVETARGET_H

#include "tenon/Runtime/CUDA/Driver.h"
#include "tenon/Target/Target.h"

namespace tenon {

/// A target whose pipeline ends with `--tenon-cpu-to-llvm`. LLVM compiles what
/// that leaves, the cache keeps it, and a JIT loads it.
class NativeTarget : public Target {
public:
  std::unique_ptr<LoadedModule>
  load(mlir::ModuleOp module, const CompileOptions &options) const override {
    return loadWithDriver(module, options, nullptr);
  }
  bool writesLibraries() const override { return true; }

protected:
  /// `driver` runs the module's GPU kernels, if it has any.
  std::unique_ptr<LoadedModule>
  loadWithDriver(mlir::ModuleOp module, const CompileOptions &options,
                 const runtime::cuda::Driver *driver) const;
};

} // namespace tenon

#endif // TENON_COMPILER_NATIVETARGET_H
