// What generated code calls, and how it is called.

#ifndef TENON_RUNTIME_ABI_H
#define TENON_RUNTIME_ABI_H

#include <cstdint>

namespace tenon::runtime {

/// Takes and returns 64-bit words: one for a real number, two for a complex
/// one, and for a tensor its allocation, its data, an offset, its sizes and its
/// strides, as MLIR's memref descriptor has them.
using EntryPoint = void (*)(const int64_t *arguments, int64_t *results);
inline constexpr const char *kEntryPrefix = "tenon_entry_";

using Task = void (*)(void *captured, int64_t number);

} // namespace tenon::runtime

extern "C" {

/// Ends the current call with an error. The call frees what it allocated.
[[noreturn]] void tenonFail(const char *message);
/// Runs tasks 0 to `count` - 1 in any order, and then fails if one did.
void tenonParallelFor(tenon::runtime::Task task, void *captured, int64_t count);
/// Memory of this thread, valid until it next asks for the same slot.
void *tenonScratch(int64_t slot, int64_t bytes);

/// Takes one more reference to a buffer. Freeing drops one. Both do nothing to
/// memory that the call did not allocate.
void tenonRetain(void *memory);
/// Fails if the thread's stack is nearly used up.
void tenonCheckStack();

// MLIR's lowering of memrefs fixes these two names.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
void *_mlir_memref_to_llvm_alloc(int64_t bytes);
void _mlir_memref_to_llvm_free(void *memory);
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
}

#endif // TENON_RUNTIME_ABI_H
