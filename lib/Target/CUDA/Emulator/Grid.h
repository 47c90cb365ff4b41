#ifndef TENON_LIB_TARGET_CUDA_EMULATOR_GRID_H
#define TENON_LIB_TARGET_CUDA_EMULATOR_GRID_H

#include "Memory.h"
#include "Thread.h"
#include "Traffic.h"

namespace tenon::cuda::emulator {

struct Launch {
  Start start;
  Resume resume;
  void **parameters;
  uint32_t blocks, threads, sharedBytes;
  /// "reverse", a seed, or else forward.
  llvm::StringRef order;
  /// Null unless accesses are counted.
  Traffic *traffic;
};

struct Fault {
  runtime::cuda::Status status = runtime::cuda::kSuccess;
  const char *cause = nullptr;
};

/// Runs one block after another. In a block, one warp after another runs as far
/// as it can, which is the farthest that a real GPU's could part.
Fault runGrid(const Launch &launch, const GlobalMemory &memory);

} // namespace tenon::cuda::emulator

#endif // TENON_LIB_TARGET_CUDA_EMULATOR_GRID_H
