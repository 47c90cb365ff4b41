// What the rest of Tenon knows of a target, and the registry that names them.

#ifndef TENON_TARGET_TARGET_H
#define TENON_TARGET_TARGET_H

#include "mlir/IR/BuiltinOps.h"
#include "tenon/Runtime/Function.h"
#include "tenon/Target/CostModel.h"
#include "tenon/Target/Options.h"

namespace mlir {
class OpPassManager;
} // namespace mlir

namespace tenon {

/// The public functions of a module, and whatever keeps them callable.
struct LoadedModule {
  virtual ~LoadedModule() = default;
  /// For functions whose calls `delegate` makes.
  static std::unique_ptr<LoadedModule>
  of(std::unique_ptr<runtime::Delegate> delegate,
     std::vector<runtime::Signature> signatures);
  /// Gives back the memory that it holds for the next call.
  virtual void trim() const {}

  std::vector<runtime::Function> functions;
};

class Target {
public:
  virtual ~Target() = default;

  virtual llvm::StringRef getName() const = 0;
  /// The passes from Tenon's dialect to what `load` compiles.
  virtual void buildPipeline(mlir::OpPassManager &passes,
                             const CompileOptions &options) const = 0;
  /// Compiles a copy of a verified module for this process. On failure it emits
  /// diagnostics and returns null.
  virtual std::unique_ptr<LoadedModule>
  load(mlir::ModuleOp module, const CompileOptions &options) const = 0;

  /// Null unless kernels of the `kernel` dialect can be `on` it.
  virtual const CostModel *getCostModel() const { return nullptr; }
  virtual bool hasF64() const { return true; }
  /// Whether its code can be a standalone library.
  virtual bool writesLibraries() const { return false; }
  /// Whether a caller may pass it tensors that are in a CUDA device's memory.
  virtual bool takesCudaTensors() const { return false; }
  /// Whether it reads the option, for one that not every target does.
  virtual bool readsOption(llvm::StringRef name) const { return false; }
};

/// Adds a target for the rest of the process. Returns false, and drops it, if
/// the name is taken.
bool registerTarget(std::unique_ptr<Target> target);
/// Null if none has that name.
const Target *lookupTarget(llvm::StringRef name);
/// In the order that they were registered.
llvm::SmallVector<const Target *> getTargets();

} // namespace tenon

#endif // TENON_TARGET_TARGET_H
