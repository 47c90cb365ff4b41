#ifndef TENON_LIB_COMPILER_DUMP_H
#define TENON_LIB_COMPILER_DUMP_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/Error.h"

namespace tenon {

/// Makes the next numbered folder in `folder`, for `module` as it is now and
/// after each of `passes`.
llvm::Error dumpStages(mlir::PassManager &passes, mlir::ModuleOp module,
                       llvm::StringRef folder);

} // namespace tenon

#endif // TENON_LIB_COMPILER_DUMP_H
