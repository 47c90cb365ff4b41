#include "Call.h"

#include "tenon/Runtime/ABI.h"

#include <algorithm>
#include <pthread.h>
#include <utility>
#include <vector>

namespace tenon::runtime {

/// A thread keeps no more scratch memory than this in a slot between kernels.
static constexpr int64_t kMaxIdleScratch = 8 << 20;

/// What a kernel and the runtime may need below the deepest function.
static constexpr size_t kStackReserve = 256 << 10;

namespace {
struct Scratch {
  OwnedMemory memory;
  int64_t bytes = 0;
};

struct ThreadState {
  Frame *frame = nullptr;
  std::vector<Scratch> slots;
};
} // namespace

static thread_local ThreadState thread;

Frame::Frame() : outer(std::exchange(thread.frame, this)) {}

Frame::~Frame() {
  thread.frame = outer;
  for (auto [memory, references] : blocks)
    release(memory);
  for (Scratch &slot : thread.slots)
    if (slot.bytes > kMaxIdleScratch)
      slot = {};
}

Frame &Frame::getCurrent() { return *thread.frame; }

const char *Frame::run(void (*body)(void *), void *argument) {
  if (setjmp(exit) == 0)
    body(argument);
  return error;
}

void Frame::fail(const char *message) {
  error = message;
  std::longjmp(exit, 1);
}

void *Frame::allocate(int64_t bytes) {
  void *memory = runtime::allocate(bytes);
  if (!memory)
    fail(kOutOfMemoryMessage);
  return adopt(memory);
}

void *Frame::adopt(void *memory) {
  blocks.emplace(memory, 1);
  return memory;
}

void Frame::retain(void *memory) {
  if (auto block = blocks.find(memory); block != blocks.end())
    ++block->second;
}

void Frame::free(void *memory) {
  auto block = blocks.find(memory);
  if (block == blocks.end() || --block->second > 0)
    return;
  blocks.erase(block);
  release(memory);
}

} // namespace tenon::runtime

using namespace tenon::runtime;

void tenonFail(const char *message) { thread.frame->fail(message); }

void *tenonScratch(int64_t slot, int64_t bytes) {
  std::vector<Scratch> &slots = thread.slots;
  slots.resize(std::max<size_t>(slots.size(), slot + 1));
  Scratch &scratch = slots[slot];
  if (scratch.bytes < bytes || !scratch.memory) {
    scratch.memory.reset(allocate(bytes));
    scratch.bytes = bytes;
  }
  if (!scratch.memory)
    tenonFail(kOutOfMemoryMessage);
  return scratch.memory.get();
}

void tenonRetain(void *memory) { thread.frame->retain(memory); }

void tenonCheckStack() {
  static thread_local const char *limit = [] {
    pthread_attr_t attributes;
    void *lowest = nullptr;
    size_t size = 0;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    return static_cast<char *>(lowest) + std::min(size / 2, kStackReserve);
  }();
  if (__builtin_frame_address(0) < limit)
    tenonFail("calls nest too deep for the stack");
}

void *_mlir_memref_to_llvm_alloc(int64_t bytes) {
  return thread.frame->allocate(bytes);
}

void _mlir_memref_to_llvm_free(void *memory) { thread.frame->free(memory); }
