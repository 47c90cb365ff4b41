#ifndef TENON_LIB_TARGET_IREE_PARAMETERS_H
#define TENON_LIB_TARGET_IREE_PARAMETERS_H

#include "tenon/Runtime/Value.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace tenon::iree {

struct Parameter {
  std::string name;
  /// Row-major, and of a type that IREE stores.
  TenonValue tensor;
};

/// Writes a .safetensors file, which IREE reads as it does its own .irpa.
llvm::Error writeParameters(llvm::StringRef path,
                            llvm::ArrayRef<Parameter> parameters);

} // namespace tenon::iree

#endif // TENON_LIB_TARGET_IREE_PARAMETERS_H
