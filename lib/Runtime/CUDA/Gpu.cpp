#include "tenon/Runtime/CUDA/Gpu.h"

#include "tenon/Runtime/Memory.h"

#include <atomic>
#include <bit>
#include <optional>
#include <unordered_map>

namespace tenon::runtime::cuda {

/// Freed blocks hold on to at most this part of a GPU, since other allocators
/// cannot ask for them.
static constexpr int64_t kCachedPart = 8;

namespace {
struct Block {
  Gpu *gpu;
  int64_t bytes;
  Handle stream;
  /// Whose allocator it is from, unless it is the pool's.
  std::optional<TenonGpuResources> lender;
};

struct Registry {
  std::mutex mutex;
  std::map<std::pair<const Driver *, int>, Gpu *> gpus;
  std::unordered_map<void *, Block> blocks;
  int64_t inUse = 0;
};
} // namespace

/// A process that uses no GPU takes no lock here.
static std::atomic<bool> hasGpu = false;

static Registry &getRegistry() {
  static Registry &registry = *new Registry;
  return registry;
}

/// Rounds up to one of eight steps between two powers of two.
static int64_t roundToSizeClass(int64_t bytes) {
  int64_t step =
      std::max<int64_t>(int64_t(std::bit_floor(uint64_t(bytes))) / 8, 8);
  return std::max((bytes + step - 1) / step * step, step);
}

static std::string describeOpening(const Driver &driver, int index,
                                   Status status) {
  return status == kSuccess ? ""
                            : "cannot open cuda:" + std::to_string(index) +
                                  ": " + driver.describe(status);
}

std::string GpuProperties::read(const Driver &driver, int index) {
  if (!driver.error.empty())
    return driver.error;
  int count = 0;
  Status status = driver.getDeviceCount(&count);
  if (status == kSuccess && (index < 0 || index >= count))
    return "there is no device cuda:" + std::to_string(index) +
           "; the driver finds " + std::to_string(count);
  auto succeeds = [&](Status next) { return (status = next) == kSuccess; };
  if (status == kSuccess && succeeds(driver.getDevice(&device, index)) &&
      succeeds(driver.getDeviceAttribute(&capabilityMajor, kCapabilityMajor,
                                         device)) &&
      succeeds(driver.getDeviceAttribute(&capabilityMinor, kCapabilityMinor,
                                         device)) &&
      succeeds(
          driver.getDeviceAttribute(&maxSharedBytes, kMaxSharedBytes, device)))
    status = driver.getTotalMemory(&bytes, device);
  return describeOpening(driver, index, status);
}

std::string Gpu::open() {
  GpuProperties properties;
  if (std::string error = properties.read(driver, index); !error.empty())
    return error;
  maxCached = int64_t(properties.bytes) / kCachedPart;
  return describeOpening(
      driver, index, driver.retainPrimaryContext(&context, properties.device));
}

Gpu *Gpu::get(const Driver &driver, int index, std::string &error) {
  Registry &registry = getRegistry();
  std::scoped_lock lock(registry.mutex);
  Gpu *&known = registry.gpus[{&driver, index}];
  if (known)
    return known;
  std::unique_ptr<Gpu> gpu(new Gpu(driver, index));
  error = gpu->open();
  if (!error.empty())
    return nullptr;
  hasGpu = true;
  return known = gpu.release();
}

/// Gives cached blocks back, the largest first. The driver waits for their last
/// use. If it refuses, the context is lost, and the next call reports that.
void Gpu::trim(int64_t most) {
  if (cached <= most)
    return;
  ContextScope scope(*this);
  while (cached > most) {
    auto last = std::prev(lists.end());
    if (last->second.empty()) {
      lists.erase(last);
      continue;
    }
    driver.free(std::bit_cast<Address>(last->second.back()));
    last->second.pop_back();
    cached -= last->first.first;
  }
}

Status Gpu::allocate(int64_t bytes, Handle stream, void *&memory) {
  if (bytes < 0 || bytes > kMaxBlockBytes)
    return kOutOfMemory;
  bytes = roundToSizeClass(bytes);
  Registry &registry = getRegistry();
  std::scoped_lock lock(registry.mutex);
  if (auto list = lists.find({bytes, stream});
      list != lists.end() && !list->second.empty()) {
    memory = list->second.back();
    list->second.pop_back();
    cached -= bytes;
  } else {
    Address address = 0;
    Status status = driver.allocate(&address, bytes);
    if (status == kOutOfMemory) {
      trim(0);
      status = driver.allocate(&address, bytes);
    }
    if (status != kSuccess)
      return status;
    memory = std::bit_cast<void *>(address);
  }
  registry.blocks[memory] = {this, bytes, stream, std::nullopt};
  registry.inUse += bytes;
  return kSuccess;
}

Status Gpu::borrow(const TenonGpuResources &resources, int64_t bytes,
                   void *&memory) {
  if (bytes < 0 || bytes > kMaxBlockBytes)
    return kOutOfMemory;
  // Each block needs an address of its own.
  memory =
      resources.allocate(resources.context, index, std::max<int64_t>(bytes, 1));
  if (!memory)
    return kOutOfMemory;
  Registry &registry = getRegistry();
  std::scoped_lock lock(registry.mutex);
  registry.blocks[memory] = {this, bytes, nullptr, resources};
  registry.inUse += bytes;
  return kSuccess;
}

bool Gpu::release(void *memory) {
  if (!hasGpu)
    return false;
  Registry &registry = getRegistry();
  std::unique_lock lock(registry.mutex);
  auto block = registry.blocks.extract(memory);
  if (!block)
    return false;
  auto [gpu, bytes, stream, lender] = block.mapped();
  registry.inUse -= bytes;
  if (lender) {
    // The lender may take a lock of its own, as Python does.
    lock.unlock();
    lender->release(lender->context, memory);
    return true;
  }
  gpu->lists[{bytes, stream}].push_back(memory);
  gpu->cached += bytes;
  gpu->trim(gpu->maxCached);
  return true;
}

void Gpu::trimAll() {
  if (!hasGpu)
    return;
  Registry &registry = getRegistry();
  std::scoped_lock lock(registry.mutex);
  for (auto [key, gpu] : registry.gpus)
    if (gpu)
      gpu->trim(0);
}

int64_t Gpu::getBytesInUse() {
  Registry &registry = getRegistry();
  std::scoped_lock lock(registry.mutex);
  return registry.inUse;
}

} // namespace tenon::runtime::cuda
