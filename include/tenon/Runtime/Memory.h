// Memory for buffers and results. Freed blocks are kept for the next call, so
// that a steady loop touches no new pages.

#ifndef TENON_RUNTIME_MEMORY_H
#define TENON_RUNTIME_MEMORY_H

#include <cstdint>
#include <memory>

namespace tenon::runtime {

/// Aligned to 64 bytes; null if there is no room.
void *allocate(int64_t bytes);
void release(void *memory);
/// The bytes that are allocated and not released, in all threads.
int64_t getBytesInUse();

struct Releaser {
  void operator()(void *memory) const { release(memory); }
};
using OwnedMemory = std::unique_ptr<void, Releaser>;

} // namespace tenon::runtime

#endif // TENON_RUNTIME_MEMORY_H
