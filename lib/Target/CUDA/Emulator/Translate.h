#ifndef TENON_LIB_TARGET_CUDA_EMULATOR_TRANSLATE_H
#define TENON_LIB_TARGET_CUDA_EMULATOR_TRANSLATE_H

#include "Thread.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"

namespace llvm::orc {
class LLJIT;
} // namespace llvm::orc

namespace tenon::cuda::emulator {

struct Kernel {
  std::string name;
  Start start;
  Resume resume;
  uint32_t maxThreads, parameterBytes, maxSharedBytes;
};

/// Kernels that are compiled for this machine.
struct Module {
  std::unique_ptr<llvm::orc::LLJIT> jit;
  llvm::StringMap<Kernel> kernels;

  Module();
  ~Module();
};

/// Takes the bitcode that NVPTX would. `omittedBarrier` counts from 1 in each
/// kernel, and 0 omits none.
llvm::Expected<std::unique_ptr<Module>> translate(llvm::StringRef bitcode,
                                                  unsigned omittedBarrier);

} // namespace tenon::cuda::emulator

#endif // TENON_LIB_TARGET_CUDA_EMULATOR_TRANSLATE_H
