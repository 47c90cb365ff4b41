#include "Memory.h"

namespace tenon::cuda::emulator {

Address GlobalMemory::allocate(int64_t bytes) {
  if (bytes > kCapacity - inUse)
    return 0;
  auto block = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
      bytes, "", llvm::Align(256));
  if (!block)
    return 0;
  llvm::fill(block->getBuffer(), kPoison);
  inUse += bytes;
  if (freeNumbers.empty()) {
    freeNumbers.push_back(blocks.size());
    blocks.emplace_back();
  }
  uint64_t number = freeNumbers.back();
  freeNumbers.pop_back();
  blocks[number] = std::move(block);
  return tag | number << kOffsetBits;
}

bool GlobalMemory::free(Address address) {
  uint64_t number = (address ^ tag) >> kOffsetBits;
  if (!find(address, 0) || address != (tag | number << kOffsetBits))
    return false;
  inUse -= int64_t(blocks[number]->getBufferSize());
  blocks[number].reset();
  freeNumbers.push_back(number);
  return true;
}

} // namespace tenon::cuda::emulator
