#ifndef TENON_LIB_COMPILER_OBJECT_H
#define TENON_LIB_COMPILER_OBJECT_H

#include "tenon/Compiler/Artifact.h"
#include "tenon/Support/NativeCode.h"

namespace llvm {
class Triple;
} // namespace llvm

namespace tenon {

/// Compiles a module in the LLVM dialect for the processor in `options`, to
/// objects that link together. It takes the weights out of the module.
llvm::Expected<Objects> emitObjects(mlir::ModuleOp module,
                                    const CompileOptions &options);

/// Makes the globals that are resources external, and defines them in an object
/// of their own, or gives null if there is none.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
extractWeights(mlir::ModuleOp module, const llvm::Triple &triple,
               llvm::StringRef symbolSuffix);

/// Links `objects` with Tenon's runtime and with `provided`.
llvm::Expected<std::unique_ptr<llvm::orc::LLJIT>>
loadWithRuntime(Objects &objects, llvm::SmallVector<Provided> provided = {});

} // namespace tenon

#endif // TENON_LIB_COMPILER_OBJECT_H
