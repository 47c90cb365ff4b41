// Memory for buffers and results. Freed pages are kept for the next call, so
// that a steady loop touches no new ones.

#ifndef TENON_RUNTIME_MEMORY_H
#define TENON_RUNTIME_MEMORY_H

#include "tenon/Runtime/Value.h"

#include <cstdint>
#include <functional>
#include <memory>

namespace tenon::runtime {

inline constexpr int64_t kMaxBlockBytes = int64_t(1) << 56;

enum class Lifetime : uint8_t {
  /// A temporary or a result, which comes from the pool.
  Short,
  /// It outlasts many calls, and would fragment the pool.
  Long,
};

/// Aligned to 64 bytes; null if there is no room.
void *allocate(int64_t bytes, Lifetime lifetime = Lifetime::Short);
/// Takes a GPU's memory too.
void release(void *memory);
/// Lets `release` take a block that is not from `allocate`.
void setReleaser(void *memory, std::function<void(void *)> releaser);
/// Gives the freed memory that waits for reuse, on GPUs too,
/// back to the system.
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

/// Points `tensor` at new memory for its sizes and strides.
OwnedMemory allocateFor(TenonValue &tensor);

} // namespace tenon::runtime

#endif // TENON_RUNTIME_MEMORY_H
