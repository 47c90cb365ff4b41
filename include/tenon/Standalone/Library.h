// A module as a shared library with a C header, which needs nothing of Tenon's
// or LLVM's to run.

#ifndef TENON_STANDALONE_LIBRARY_H
#define TENON_STANDALONE_LIBRARY_H

#include "mlir/IR/BuiltinOps.h"
#include "tenon/Compiler/Pipelines.h"
#include "tenon/Runtime/Function.h"
#include "llvm/Support/Error.h"

namespace tenon::standalone {

/// "out/libm" for "out/libm.so" and "out/libm.so.1.2". Nothing for a name that
/// is no library's.
std::optional<llvm::StringRef> getStem(llvm::StringRef path);

/// Writes `path`, and beside it a header with the same stem. On failure it
/// emits diagnostics.
llvm::LogicalResult writeLibrary(mlir::ModuleOp module,
                                 const CompileOptions &options,
                                 llvm::StringRef path);

/// Tenon's own targets, and those that run a library for AArch64 under QEMU.
void registerTargets();

/// Loads one, and gives what makes the calls of its `functions`. It is unloaded
/// when that and all its results are gone.
llvm::Expected<std::unique_ptr<runtime::Delegate>>
openLibrary(llvm::StringRef path, std::vector<runtime::Signature> &functions);

} // namespace tenon::standalone

#endif // TENON_STANDALONE_LIBRARY_H
