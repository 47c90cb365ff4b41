#include "Call.h"

#include "../Call.h"

#include "tenon/Runtime/ABI.h"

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
    // Its kernels may still run, in any stream.
    ContextScope scope(*gpu);
    if (driver.synchronizeContext() == kSuccess && own.module)
      driver.unloadModule(own.module);
  }
}

Call::Call(Program &program, const TenonStream *given)
    : program(program), stream(given ? given->handle : nullptr),
      outer(std::exchange(current, this)) {
  int index = given ? given->device : program.gpuIndex.value_or(0);
  if (int named = program.gpuIndex.value_or(index); named != index) {
    fail({TenonArgumentError,
          "the program is for cuda:" + std::to_string(named) +
              ", but is called on cuda:" + std::to_string(index)});
    return;
  }
  std::string error;
  gpu = Gpu::get(program.driver, index, error);
  if (gpu)
    check(scope.emplace(*gpu).getStatus(), "enter the GPU's context");
  else
    fail({TenonDeviceError, error});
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

void *Call::allocate(int64_t bytes) {
  void *memory = nullptr;
  Status result = gpu->allocate(bytes, stream, memory);
  if (result != kSuccess)
    check(result, "allocate " + std::to_string(bytes) + " bytes on the GPU");
  return memory;
}

bool Call::upload(void *target, const void *source, int64_t bytes) {
  if (bytes == 0)
    return true;
  std::array<char, kSmallUpload> pageable;
  if (bytes <= kSmallUpload)
    source = std::memcpy(pageable.data(), source, bytes);
  else
    hasPendingUploads = true;
  return check(program.driver.upload(toAddress(target), source, bytes, stream),
               "copy to the GPU");
}

bool Call::download(void *target, const void *source, int64_t bytes) {
  return bytes == 0 || (check(program.driver.download(target, toAddress(source),
                                                      bytes, stream),
                              "copy from the GPU") &&
                        (hasPendingChecks ? awaitChecks() : synchronize()));
}

bool Call::copy(void *target, const void *source, int64_t bytes) {
  return check(
      program.driver.copy(toAddress(target), toAddress(source), bytes, stream),
      "copy on the GPU");
}

bool Call::synchronize() {
  hasPendingUploads = false;
  return check(program.driver.synchronize(stream), "finish the GPU's work");
}

void *Call::getConstant(const void *data, int64_t bytes) {
  std::scoped_lock lock(program.mutex);
  OwnedMemory &constant = program.loaded[gpu].constants[data];
  if (!constant) {
    // Other streams will read it too.
    OwnedMemory memory(allocate(bytes));
    if (memory && upload(memory.get(), data, bytes) && synchronize())
      constant = std::move(memory);
  }
  return constant.get();
}

void *Call::getStatus() {
  if (!status) {
    OwnedMemory word(allocate(sizeof(GpuStatus)));
    if (!word ||
        !check(program.driver.setWords(toAddress(word.get()), 0, 1, stream),
               "clear memory on the GPU"))
      return nullptr;
    status = std::move(word);
  }
  hasPendingChecks = true;
  return status.get();
}

bool Call::awaitChecks() {
  if (!std::exchange(hasPendingChecks, false))
    return !hasPendingUploads || synchronize();
  GpuStatus found{};
  if (!download(&found, status.get(), sizeof(found)))
    return false;
  return found.check == 0 ||
         fail(decodeCheck(program.messages + found.check,
                          std::array{found.first, found.second}));
}

Handle Call::getKernel(const char *name, int64_t sharedBytes) {
  const Driver &driver = program.driver;
  std::scoped_lock lock(program.mutex);
  Program::Loaded &loaded = program.loaded[gpu];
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
                  int64_t sharedBytes, std::span<int64_t> words) {
  if (blocks == 0)
    return true;
  Handle kernel = getKernel(name, sharedBytes);
  if (!kernel)
    return false;
  std::vector<void *> parameters;
  parameters.reserve(words.size());
  for (int64_t &word : words)
    parameters.push_back(&word);
  // The driver refuses a grid that is too large, if it gets to see it.
  auto grid = unsigned(std::min<int64_t>(blocks, UINT32_MAX));
  return check(program.driver.launch(kernel, grid, 1, 1, threads, 1, 1,
                                     sharedBytes, stream, parameters.data(),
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

void tenonCudaLaunch(const char *name, int64_t blocks, int64_t threads,
                     int64_t sharedBytes, int64_t *words, int64_t count) {
  require(current->launch(name, blocks, threads, sharedBytes,
                          {words, size_t(count)}));
}

void tenonAwaitChecks() { require(current->awaitChecks()); }
