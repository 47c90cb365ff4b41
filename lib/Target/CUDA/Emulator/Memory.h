#ifndef TENON_LIB_TARGET_CUDA_EMULATOR_MEMORY_H
#define TENON_LIB_TARGET_CUDA_EMULATOR_MEMORY_H

#include "tenon/Runtime/CUDA/Driver.h"
#include "llvm/Support/MemoryBuffer.h"

#include <vector>

namespace tenon::cuda::emulator {

using runtime::cuda::Address;

/// What memory holds until it is written: NaN as a float, and -1 as an integer.
inline constexpr char kPoison = '\xff';

/// A GPU's memory. An address names the GPU, an allocation and an offset in it.
/// The host faults on it, and so do the other GPUs.
class GlobalMemory {
public:
  static constexpr int64_t kCapacity = int64_t(16) << 30;

  explicit GlobalMemory(int gpu) : tag(kTag | Address(gpu) << kGpuShift) {}

  /// 0 if there is no room.
  Address allocate(int64_t bytes);
  bool free(Address address);
  /// Null unless all of the bytes are in one allocation.
  char *find(Address address, uint64_t bytes) const {
    uint64_t number = (address ^ tag) >> kOffsetBits,
             offset = address & ((Address(1) << kOffsetBits) - 1);
    llvm::WritableMemoryBuffer *block =
        number < blocks.size() ? blocks[number].get() : nullptr;
    return block && offset + bytes <= block->getBufferSize()
               ? block->getBufferStart() + offset
               : nullptr;
  }

private:
  static constexpr int kOffsetBits = 36, kGpuShift = 59;
  static constexpr Address kTag = Address(1) << 62;

  Address tag;
  std::vector<std::unique_ptr<llvm::WritableMemoryBuffer>> blocks;
  std::vector<uint64_t> freeNumbers;
  int64_t inUse = 0;
};

} // namespace tenon::cuda::emulator

#endif // TENON_LIB_TARGET_CUDA_EMULATOR_MEMORY_H
