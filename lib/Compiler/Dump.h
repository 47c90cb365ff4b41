#ifndef TENON_LIB_COMPILER_DUMP_H
#define TENON_LIB_COMPILER_DUMP_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"
#include "tenon/Target/Options.h"
#include "llvm/Support/Error.h"

namespace tenon {

/// Empty if no dump is asked for.
inline llvm::StringRef getDumpFolder(const CompileOptions &options) {
  return options.dump.empty() ? llvm::StringRef(std::getenv("TENON_DUMP"))
                              : options.dump;
}

/// Makes the next numbered folder in `folder`, for `module` as it is now and
/// after each of `passes`.
llvm::Error dumpStages(mlir::PassManager &passes, mlir::ModuleOp module,
                       llvm::StringRef folder);

} // namespace tenon

#endif // TENON_LIB_COMPILER_DUMP_H
