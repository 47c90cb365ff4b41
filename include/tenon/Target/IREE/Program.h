// A module that IREE has compiled, and calls of its functions.

#ifndef TENON_TARGET_IREE_PROGRAM_H
#define TENON_TARGET_IREE_PROGRAM_H

#include "mlir/IR/BuiltinOps.h"
#include "tenon/Runtime/Function.h"
#include "tenon/Runtime/Iree.h"
#include "tenon/Target/Options.h"
#include "llvm/Support/Error.h"

namespace tenon::iree {

/// On a module: the names of its devices, if it has several.
inline constexpr llvm::StringLiteral kDevicesAttr = "iree.tenon.devices";
/// On a function: the positions of the arguments that have become parameters.
inline constexpr llvm::StringLiteral kFrozenPositionsAttr = "iree.tenon.frozen";

/// "iree-cpu" and its kin.
llvm::SmallVector<llvm::StringRef> getTargetNames();
/// Whether that target compiles through SPIR-V, and so has no f64.
bool usesSPIRV(llvm::StringRef name);
/// Makes later programs run in this process, and not in `iree-run-module`.
void setRuntime(const TenonIreeRuntime &runtime);

class Session;

class Program : public runtime::Delegate {
public:
  /// Makes a folder for the program's files.
  static llvm::Expected<std::unique_ptr<Program>>
  create(const CompileOptions &options);
  ~Program() override;

  /// Where `--tenon-to-iree` is to put the constants.
  std::string getConstantsPath() const {
    return stem + ".constants.safetensors";
  }
  /// Takes what that pipeline leaves.
  llvm::Error compile(mlir::ModuleOp module);

  std::optional<runtime::Failure> call(const runtime::Signature &signature,
                                       std::span<const TenonValue> arguments,
                                       std::span<TenonValue> results,
                                       std::shared_ptr<void> &state,
                                       const TenonStream *) override;

private:
  explicit Program(CompileOptions options) : options(std::move(options)) {}
  llvm::Expected<std::shared_ptr<Session>>
  open(llvm::ArrayRef<TenonValue> frozen);
  llvm::Expected<std::shared_ptr<Session>>
  getSession(llvm::ArrayRef<TenonValue> frozen, std::shared_ptr<void> &state);
  runtime::Failure explain(llvm::Error error);

  CompileOptions options;
  /// The folder is removed with the program, unless it reproduces a failure.
  std::string temporary, stem;
  llvm::SmallVector<std::string> devices;
  llvm::SmallVector<runtime::Failure> checks;
  llvm::SmallVector<int64_t> frozenPositions;
  /// IREE's contexts take one call at a time.
  std::mutex mutex;
  std::shared_ptr<void> shared;
};

} // namespace tenon::iree

#endif // TENON_TARGET_IREE_PROGRAM_H
