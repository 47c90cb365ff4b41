// Hopper's asynchronous units, as the PTX ISA describes them: `mbarrier`, the
// copy engine (TMA) and `wgmma`. Of each, only the form that Tenon emits.

#ifndef TENON_LIB_TARGET_CUDA_EMULATOR_HOPPER_H
#define TENON_LIB_TARGET_CUDA_EMULATOR_HOPPER_H

#include "Memory.h"
#include "Thread.h"

#include "tenon/Runtime/ABI.h"
#include "llvm/ADT/DenseMap.h"

namespace tenon::cuda::emulator {

/// What the emulated driver writes in a `CUtensorMap`. Strides are in bytes.
struct TensorMap {
  Address data;
  uint64_t rank;
  std::array<uint64_t, runtime::kMaxTensorMapRank> sizes, strides;
};
static_assert(sizeof(TensorMap) <= runtime::kTensorMapBytes);

/// Those of one block. A method that returns text gives the cause of a fault,
/// or null.
class AsyncUnits {
public:
  AsyncUnits(const GlobalMemory &memory, llvm::MutableArrayRef<char> shared)
      : memory(memory), shared(shared) {}

  /// Takes an instruction that `isAsync`, from the thread numbered `thread`.
  const char *execute(Instruction instruction, Operands &operands,
                      uint32_t thread);
  /// Whether the phase that a thread waits for is complete. Copies land only
  /// now.
  bool isComplete(const Operands &waiting);

private:
  struct Copy {
    uint64_t offset;
    std::vector<char> bytes;
  };
  struct Barrier {
    int64_t count = 0, arrivals = 0, bytes = 0;
    uint64_t phase = 0;
    std::vector<Copy> copies;
  };
  /// Shared memory that a warp's `wgmma` may still read.
  struct Read {
    uint32_t warp;
    uint64_t group, begin, end;
  };

  const char *arrive(uint64_t address, int64_t bytes);
  const char *copyBox(const Operands &operands);
  const char *multiply(Operands &operands, uint32_t thread, bool isHalf);

  const GlobalMemory &memory;
  llvm::MutableArrayRef<char> shared;
  llvm::DenseMap<uint64_t, Barrier> barriers;
  llvm::DenseMap<uint32_t, uint64_t> committedGroups;
  std::vector<Read> reads;
};

} // namespace tenon::cuda::emulator

#endif // TENON_LIB_TARGET_CUDA_EMULATOR_HOPPER_H
