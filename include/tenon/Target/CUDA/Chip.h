#ifndef TENON_TARGET_CUDA_CHIP_H
#define TENON_TARGET_CUDA_CHIP_H

#include "tenon/Runtime/CUDA/Driver.h"
#include "llvm/Support/Error.h"

namespace tenon::cuda {

/// What the kernels and buffers of this target are `on`. For each GPU but a
/// program's first, an index follows, as in "cuda:1".
inline constexpr llvm::StringLiteral kTargetName = "cuda";

/// What schedules need to know of a GPU. The driver compiles PTX for any newer
/// one, unless the name ends in "a".
struct Chip {
  llvm::StringLiteral name;
  /// The number in its name.
  int capability;
  /// What one block may have on each GPU that this stands for.
  int64_t sharedBytes;

  /// Whether it has `cp.async`, and the shapes of `mma.sync` that Tenon uses.
  bool isAmpereOrNewer() const { return capability >= 80; }

  /// Whether matmuls may use `wgmma` and TMA.
  bool hasWarpgroups() const { return name == "sm_90a"; }

  /// With no name: that of the GPU that is present, or else sm_80.
  static llvm::Expected<Chip> get(llvm::StringRef name);
  /// The newest that one of the driver's GPUs can run, if it can run any.
  static llvm::Expected<std::optional<Chip>>
  of(const runtime::cuda::Driver &driver, int index);
};

} // namespace tenon::cuda

#endif // TENON_TARGET_CUDA_CHIP_H
