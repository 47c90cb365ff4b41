#include "Call.h"

#include "tenon/Runtime/ABI.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace tenon::runtime {

static constexpr const char *kOutOfMemory = "out of memory";
/// A thread keeps no more scratch memory than this in a slot between kernels.
static constexpr int64_t kMaxIdleScratch = 8 << 20;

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
  for (void *memory : blocks)
    release(memory);
  for (Scratch &slot : thread.slots)
    if (slot.bytes > kMaxIdleScratch)
      slot = {};
}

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
    fail(kOutOfMemory);
  blocks.insert(memory);
  return memory;
}

void Frame::free(void *memory) {
  disown(memory);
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
    tenonFail(kOutOfMemory);
  return scratch.memory.get();
}

void *_mlir_memref_to_llvm_alloc(int64_t bytes) {
  return thread.frame->allocate(bytes);
}

void _mlir_memref_to_llvm_free(void *memory) { thread.frame->free(memory); }
