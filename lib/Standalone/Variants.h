// A library holds a variant of its code for each processor that it is for, and
// runs the first one that the machine has the instructions of.

#ifndef TENON_LIB_STANDALONE_VARIANTS_H
#define TENON_LIB_STANDALONE_VARIANTS_H

#include "tenon/Compiler/Artifact.h"

namespace tenon::standalone {

struct Variant {
  /// As `runtime::ModelContents` has them.
  std::string cpu, features;
  std::string symbolSuffix;
  Artifact artifact;
};
using Variants = llvm::SmallVector<Variant, 0>;

/// For each name in the option `cpu`. Those with more instructions come first.
/// On failure it emits diagnostics.
mlir::FailureOr<Variants> compileVariants(mlir::ModuleOp module,
                                          const Target &target,
                                          const CompileOptions &options);

} // namespace tenon::standalone

#endif // TENON_LIB_STANDALONE_VARIANTS_H
