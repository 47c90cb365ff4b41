#ifndef TENON_LIB_CODEGEN_JOINRULE_H
#define TENON_LIB_CODEGEN_JOINRULE_H

#include "Nest.h"

#include "tenon/Target/CostModel.h"

namespace tenon::fusion {

/// Stages whose first `sharedCount` loops are the same.
struct StageGroup {
  llvm::SmallVector<Nest, 0> nests;
  unsigned sharedCount = 0;

  llvm::ArrayRef<Size> getSharedSizes() const {
    return llvm::ArrayRef(nests.front().sizes).take_front(sharedCount);
  }
};

/// Why a stage stays out of a kernel, or nothing if it may join.
using Refusal = std::optional<llvm::StringRef>;

/// Adds `nest` to `group`, if each iteration of some shared loops would read
/// only what it wrote itself, and if that is likely to pay. What `nest` reads
/// of the group's results must be whole buffers, which it reads through views.
Refusal tryJoin(StageGroup &group, Nest nest, const CostModel &costs);

} // namespace tenon::fusion

#endif // TENON_LIB_CODEGEN_JOINRULE_H
