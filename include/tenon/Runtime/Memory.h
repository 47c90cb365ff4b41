// Memory for buffers and results. Freed blocks are kept for the next call, so
// that a steady loop touches no new pages.

#ifndef TENON_RUNTIME_MEMORY_H
#define TENON_RUNTIME_MEMORY_H

#include <cstdint>
#include <functional>
#include <memory>

namespace tenon::runtime {

inline constexpr int64_t kMaxBlockBytes = int64_t(1) << 56;
inline constexpr const char *kOutOfMemoryMessage = "out of memory";

/// Pools round a size up to one of a few steps between two powers of two.
int64_t roundToSizeClass(int64_t bytes);

/// Aligned to 64 bytes; null if there is no room.
void *allocate(int64_t bytes);
/// Takes a GPU's memory too.
void release(void *memory);
/// Lets `release` take a block that is not from `allocate`.
void setReleaser(void *memory, std::function<void(void *)> releaser);
/// Gives the freed blocks that wait for reuse back to the system.
void trim();
/// The bytes that are allocated and not released, in all threads.
int64_t getBytesInUse();

/// Whether TENON_GUARD_PAGES asks `allocate` for these blocks, which are not
/// aligned, pooled or counted.
bool usesGuardPages();
void *allocateGuarded(int64_t bytes);

struct Releaser {
  void operator()(void *memory) const { release(memory); }
};
using OwnedMemory = std::unique_ptr<void, Releaser>;

} // namespace tenon::runtime

#endif // TENON_RUNTIME_MEMORY_H
