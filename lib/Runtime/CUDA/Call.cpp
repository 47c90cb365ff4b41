#include "Call.h"

#include "../Call.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

namespace tenon::runtime::cuda {

/// The driver copies pageable memory before it returns, but reads pinned memory
/// later. So little is put on the stack first, and then needs no waiting for.
static constexpr int64_t kSmallUpload = 4096;

static thread_local Call *current = nullptr;

static Address toAddress(const void *memory) {
  return std::bit_cast<Address>(memory);
}

Program::~Program() {
  for (auto &[gpu, own] : loaded) {
    // A graph may be replayed at any time.
    if (own.isCaptured) {
      for (auto &[data, constant] : own.constants)
        std::ignore = constant.release();
      continue;
    }
    // Its kernels may still run, in any stream.
    ContextScope scope(*gpu);
    if (driver.synchronizeContext() == kSuccess && own.module)
      driver.unloadModule(own.module);
  }
}

Call::Call(Program &program, const TenonStream *stream)
    : program(program), given(stream),
      first(int(program.gpuIndex.value_or(stream ? stream->device : 0))),
      outer(std::exchange(current, this)) {
  if (stream && stream->device != first &&
      std::ranges::count(program.otherGpus, stream->device) == 0)
    fail({TenonArgumentError,
          "the program is for cuda:" + std::to_string(first) +
              ", but is called on cuda:" + std::to_string(stream->device)});
  else if (select(kFirstGpu) && !program.otherGpus.empty())
    requireUncaptured("uses several GPUs");
}

Call::~Call() { current = outer; }

Call &Call::getCurrent() { return *current; }

bool Call::check(Status result, std::string_view action,
                 std::string_view subject) {
  if (result != kSuccess && !failure)
    fail({result == kOutOfMemory ? TenonMemoryError : TenonDeviceError,
          std::string("cannot ").append(action).append(subject) + ": " +
              program.driver.describe(result)});
  return result == kSuccess;
}

bool Call::requireUncaptured(std::string_view action) {
  return !isCaptured() ||
         fail({TenonDeviceError,
               std::string("a CUDA graph cannot capture a call that ")
                   .append(action)});
}

bool Call::open(int index, Queue &opened) {
  std::string error;
  opened.gpu = Gpu::get(program.driver, index, error);
  if (!opened.gpu)
    return fail({TenonDeviceError, error});
  if (given && given->device == index)
    opened.stream = given->handle;
  else if (given && resources)
    opened.stream = resources->getStream(resources->context, index);
  ContextScope inside(*opened.gpu);
  int capture = 0;
  if (!check(program.driver.isCapturing(opened.stream, &capture),
             "use the stream"))
    return false;
  opened.isCaptured = capture != 0;
  if (opened.isCaptured) {
    std::scoped_lock lock(program.mutex);
    program.loaded[opened.gpu].isCaptured = true;
  }
  return true;
}

bool Call::select(int64_t index) {
  auto [place, isNew] =
      queues.try_emplace(index == kFirstGpu ? first : int(index));
  if (isNew && !open(place->first, place->second)) {
    queues.erase(place);
    return false;
  }
  if (std::exchange(queue, &place->second) == &place->second)
    return true;
  scope.reset();
  return check(scope.emplace(*queue->gpu).getStatus(),
               "enter the GPU's context");
}

void *Call::allocate(int64_t bytes, Lifetime lifetime) {
  // A framework keeps the memory of a graph apart, and expects no block there
  // to outlast the call unless it is a result.
  bool isLent = resources && lifetime == Lifetime::Short;
  if (!isLent &&
      !requireUncaptured(resources ? "is the first to need a constant; make "
                                     "one call before the capture"
                                   : "has no allocator from its caller"))
    return nullptr;
  void *memory = nullptr;
  Status result = isLent ? queue->gpu->borrow(*resources, bytes, memory)
                         : queue->gpu->allocate(bytes, queue->stream, memory);
  if (result != kSuccess)
    check(result, "allocate " + std::to_string(bytes) + " bytes on the GPU");
  return memory;
}

bool Call::upload(void *target, const void *source, int64_t bytes) {
  if (bytes == 0)
    return true;
  if (!requireUncaptured("copies from the host to the GPU"))
    return false;
  std::array<char, kSmallUpload> pageable;
  if (bytes <= kSmallUpload)
    source = std::memcpy(pageable.data(), source, bytes);
  else
    queue->hasPendingCopies = true;
  return check(
      program.driver.upload(toAddress(target), source, bytes, queue->stream),
      "copy to the GPU");
}

bool Call::download(void *target, const void *source, int64_t bytes) {
  if (bytes == 0)
    return true;
  if (!requireUncaptured("copies from the GPU to the host"))
    return false;
  queue->hasPendingCopies = true;
  return check(program.driver.download(target, toAddress(source), bytes,
                                       queue->stream),
               "copy from the GPU") &&
         awaitChecks();
}

bool Call::copy(void *target, const void *source, int64_t bytes) {
  return check(program.driver.copy(toAddress(target), toAddress(source), bytes,
                                   queue->stream),
               "copy on the GPU");
}

bool Call::order(const Queue &earlier, const Queue &later) {
  const Driver &driver = program.driver;
  constexpr std::string_view action = "order the streams of two GPUs";
  ContextScope recording(*earlier.gpu);
  Handle event = nullptr;
  if (!check(driver.createEvent(&event, kEventWithoutTiming), action))
    return false;
  Status result = driver.recordEvent(event, earlier.stream);
  if (result == kSuccess) {
    // The default stream is that of the current context.
    ContextScope waiting(*later.gpu);
    result = driver.awaitEvent(later.stream, event, 0);
  }
  driver.destroyEvent(event);
  return check(result, action);
}

bool Call::copyFromPeer(void *target, const void *source, int64_t bytes,
                        int64_t peer) {
  const Queue &to = *queue;
  if (!select(peer))
    return false;
  const Queue &from = *queue;
  if (!select(to.gpu->index))
    return false;
  // The second wait lets the peer's stream reuse the source at once.
  return bytes == 0 ||
         (order(from, to) &&
          check(program.driver.copyPeer(toAddress(target), to.gpu->context,
                                        toAddress(source), from.gpu->context,
                                        bytes, to.stream),
                "copy between two GPUs") &&
          order(to, from));
}

bool Call::synchronize() {
  queue->hasPendingCopies = false;
  return check(program.driver.synchronize(queue->stream),
               "finish the GPU's work");
}

void *Call::getConstant(const void *data, int64_t bytes) {
  std::scoped_lock lock(program.mutex);
  OwnedMemory &constant = program.loaded[queue->gpu].constants[data];
  if (!constant) {
    // Other streams will read it too.
    OwnedMemory memory(allocate(bytes, Lifetime::Long));
    if (memory && upload(memory.get(), data, bytes) && synchronize())
      constant = std::move(memory);
  }
  return constant.get();
}

void *Call::getStatus() {
  if (!queue->status) {
    OwnedMemory word(allocate(sizeof(GpuStatus)));
    if (!word ||
        !check(program.driver.setWords(toAddress(word.get()),
                                       isCaptured() ? kUnwatchedStatus : 0, 1,
                                       queue->stream),
               "clear memory on the GPU"))
      return nullptr;
    queue->status = std::move(word);
  }
  queue->hasPendingChecks = !isCaptured();
  return queue->status.get();
}

bool Call::awaitSelected() {
  GpuStatus found{};
  if (std::exchange(queue->hasPendingChecks, false) &&
      !check(program.driver.download(&found, toAddress(queue->status.get()),
                                     sizeof(found), queue->stream),
             "copy from the GPU"))
    return false;
  return synchronize() &&
         (found.check == 0 ||
          fail(decodeCheck(program.messages + found.check,
                           std::array{found.first, found.second})));
}

bool Call::awaitChecks() {
  int selected = queue->gpu->index;
  bool succeeded = true;
  for (auto &[index, each] : queues)
    if (each.hasPendingChecks || each.hasPendingCopies)
      succeeded &= select(index) && awaitSelected();
  return select(selected) && succeeded;
}

bool Call::encodeTensorMap(void *map, void *data,
                           std::span<const uint64_t> sizes,
                           const uint64_t *strides) {
  if (!program.driver.encodeTensorMap)
    return fail({TenonDeviceError, "NVIDIA's driver is too old for sm_90a: it "
                                   "lacks cuTensorMapEncodeTiled"});
  static constexpr std::array<unsigned, kMaxTensorMapRank> box{
      kTensorMapBoxSide, kTensorMapBoxSide, 1, 1, 1},
      steps{1, 1, 1, 1, 1};
  return check(program.driver.encodeTensorMap(
                   map, kMapOf16BitWords, sizes.size(), data, sizes.data(),
                   strides, box.data(), steps.data(), kMapNotInterleaved,
                   kMapSwizzle128, kMapPromotion128, kMapFillsWithZeros),
               "describe a matrix to the copy engine");
}

Handle Call::getKernel(const char *name, int64_t sharedBytes) {
  const Driver &driver = program.driver;
  std::scoped_lock lock(program.mutex);
  Program::Loaded &loaded = program.loaded[queue->gpu];
  Handle &kernel = loaded.kernels[name];
  if (kernel)
    return kernel;
  if (!loaded.module) {
    std::array<char, 2048> log{};
    std::array options{kErrorLog, kErrorLogBytes};
    std::array<void *, 2> values{log.data(),
                                 std::bit_cast<void *>(log.size() - 1)};
    if (!check(driver.loadModule(&loaded.module, program.image, options.size(),
                                 options.data(), values.data()),
               "load the kernels")) {
      if (failure && log[0])
        failure->append("\n").append(log.data());
      loaded.module = nullptr;
      return nullptr;
    }
  }
  Handle found = nullptr;
  if (check(driver.getFunction(&found, loaded.module, name), "find ", name) &&
      (sharedBytes <= kDefaultSharedBytes ||
       check(driver.setFunctionAttribute(found, kMaxDynamicSharedBytes,
                                         int(sharedBytes)),
             "get the shared memory of ", name)))
    kernel = found;
  return kernel;
}

bool Call::launch(const char *name, int64_t blocks, int64_t threads,
                  int64_t sharedBytes, void **parameters) {
  if (blocks == 0)
    return true;
  Handle kernel = getKernel(name, sharedBytes);
  if (!kernel)
    return false;
  // The driver refuses a grid that is too large, if it gets to see it.
  auto grid = unsigned(std::min<int64_t>(blocks, UINT32_MAX));
  return check(program.driver.launch(kernel, grid, 1, 1, threads, 1, 1,
                                     sharedBytes, queue->stream, parameters,
                                     nullptr),
               "launch ", name);
}

/// Ends the generated code's run unless `result` is true.
template <typename Result>
static Result require(Result result) {
  if (!result)
    Frame::getCurrent().fail([] { return current->getFailure(); });
  return result;
}

} // namespace tenon::runtime::cuda

using namespace tenon::runtime;
using cuda::current;
using cuda::require;

void tenonCudaSelect(int64_t gpu) { require(current->select(gpu)); }

void *tenonCudaAllocate(int64_t bytes) {
  return Frame::getCurrent().adopt(require(current->allocate(bytes)));
}

void *tenonCudaGetConstant(const void *data, int64_t bytes) {
  return require(current->getConstant(data, bytes));
}

void *tenonCudaGetStatus() { return require(current->getStatus()); }

void tenonCudaUpload(void *target, const void *source, int64_t bytes) {
  require(current->upload(target, source, bytes));
}

void tenonCudaDownload(void *target, const void *source, int64_t bytes) {
  require(current->download(target, source, bytes));
}

void tenonCudaCopyFromPeer(void *target, const void *source, int64_t bytes,
                           int64_t peer) {
  require(current->copyFromPeer(target, source, bytes, peer));
}

void tenonCudaEncodeTensorMap(void *map, void *data, int64_t rank,
                              const uint64_t *sizes, const uint64_t *strides) {
  require(current->encodeTensorMap(map, data, {sizes, size_t(rank)}, strides));
}

void tenonCudaLaunch(const char *name, int64_t blocks, int64_t threads,
                     int64_t sharedBytes, void **parameters) {
  require(current->launch(name, blocks, threads, sharedBytes, parameters));
}

void tenonAwaitChecks() { require(current->awaitChecks()); }
