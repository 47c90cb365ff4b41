#include "Call.h"

#include "Scratch.h"

#include "tenon/Runtime/ABI.h"

#include <algorithm>
#include <array>
#include <pthread.h>
#include <utility>

namespace tenon::runtime {

/// What a kernel and the runtime may need below the deepest function.
static constexpr size_t kStackReserve = 256 << 10;

static thread_local Frame *current = nullptr;
static thread_local KernelObserver observer;
static thread_local const TenonGpuResources *gpuResources = nullptr;

Frame::Frame() : outer(std::exchange(current, this)) {}

Frame::~Frame() {
  current = outer;
  for (auto [memory, references] : blocks)
    release(memory);
  // The kernel that started a parallel loop may still use its scratch memory.
  if (!outer)
    shrinkScratch();
}

Frame &Frame::getCurrent() { return *current; }

std::optional<Failure> Frame::run(void (*body)(void *), void *argument) {
  if (setjmp(exit) == 0)
    body(argument);
  return std::move(failure);
}

void *Frame::allocate(int64_t bytes) {
  void *memory = runtime::allocate(bytes);
  if (!memory)
    fail(Failure::outOfMemory);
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

void observeKernels(KernelObserver next) { observer = next; }

void useGpuResources(const TenonGpuResources *resources) {
  gpuResources = resources;
}

const TenonGpuResources *getGpuResources() { return gpuResources; }

} // namespace tenon::runtime

using namespace tenon::runtime;

void tenonFailCheck(const char *check, int64_t first, int64_t second) {
  current->fail([&] { return decodeCheck(check, std::array{first, second}); });
}

void tenonEnterKernel(const char *label) {
  if (observer.notify)
    observer.notify(observer.context, label);
}

void tenonRetain(void *memory) { current->retain(memory); }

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
    current->fail([] {
      return Failure(TenonMemoryError, "calls nest too deep for the stack");
    });
}

void *_mlir_memref_to_llvm_alloc(int64_t bytes) {
  return current->allocate(bytes);
}

void _mlir_memref_to_llvm_free(void *memory) { current->free(memory); }
