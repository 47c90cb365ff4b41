// The driver API on four emulated H100s. A stream's work is done at once, and a
// kernel's fault spoils only its own launch.

#include "Grid.h"
#include "Hopper.h"
#include "Translate.h"

#include "tenon/Target/CUDA/Emulator/Driver.h"
#include "llvm/Support/Base64.h"
#include "llvm/Support/raw_ostream.h"

#include <bit>
#include <cstring>
#include <mutex>

using namespace tenon::runtime::cuda;

namespace tenon::cuda::emulator {

static constexpr unsigned kMaxThreads = 1024, kMaxParameterBytes = 4096;
static constexpr int kSharedBytes = 227 << 10;

static constexpr int kDeviceCount = 4;
/// CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
static constexpr Status kCaptureUnsupported = 900;

namespace {
/// A context points to one.
struct Device {
  explicit Device(int index) : index(index), memory(index) {}

  int index;
  std::mutex mutex;
  GlobalMemory memory;
};
} // namespace

static thread_local std::vector<Device *> contexts;
static thread_local const char *lastCause = nullptr;

static Device &getDevice(int index) {
  static auto &devices = *new std::array<Device, kDeviceCount>{
      Device(0), Device(1), Device(2), Device(3)};
  return devices[index];
}

static llvm::StringRef getSetting(const char *name) {
  return std::getenv(name);
}

static Status refuse(Status status, const char *cause) {
  lastCause = cause;
  return status;
}

/// Runs a call that needs the context, and that `TENON_EMULATOR_TRACE` shows.
static Status perform(const llvm::Twine &call,
                      llvm::function_ref<Status(GlobalMemory &)> body) {
  if (contexts.empty())
    return refuse(kInvalidContext, "no context is current");
  Device &device = *contexts.back();
  std::scoped_lock lock(device.mutex);
  if (!getSetting("TENON_EMULATOR_TRACE").empty())
    llvm::errs() << "emulator: "
                 << (device.index
                         ? "on cuda:" + llvm::Twine(device.index) + ", "
                         : "")
                 << call << "\n";
  return body(device.memory);
}

static bool isCapturing() {
  return !getSetting("TENON_EMULATOR_CAPTURE").empty();
}

/// The same for a call that a CUDA graph cannot record, or could not replay.
static Status
performUncaptured(const llvm::Twine &call,
                  llvm::function_ref<Status(GlobalMemory &)> body) {
  return isCapturing() ? refuse(kCaptureUnsupported,
                                "a stream that is captured does not allow that")
                       : perform(call, body);
}

static Status move(void *target, const void *source, size_t bytes) {
  if (!target || !source)
    return refuse(kInvalidValue,
                  "a copy reaches outside the GPU's allocations");
  std::memcpy(target, source, bytes);
  return kSuccess;
}

static Status loadModule(Handle *handle, const void *image, unsigned, int *,
                         void **) {
  static thread_local std::string cause;
  unsigned omitted = 0;
  (void)getSetting("TENON_EMULATOR_WITHOUT_BARRIER").getAsInteger(10, omitted);
  return perform("load", [&](GlobalMemory &) {
    std::vector<char> bitcode;
    llvm::Error error =
        llvm::decodeBase64(static_cast<const char *>(image), bitcode);
    auto module = error ? std::move(error)
                        : translate({bitcode.data(), bitcode.size()}, omitted);
    if (!module)
      return refuse(kInvalidImage,
                    (cause = toString(module.takeError())).c_str());
    *handle = module->release();
    return kSuccess;
  });
}

static Status launch(Handle function, unsigned blocks, unsigned gridY,
                     unsigned gridZ, unsigned threads, unsigned blockY,
                     unsigned blockZ, unsigned sharedBytes, Handle stream,
                     void **parameters, void **) {
  const Kernel &kernel = *static_cast<Kernel *>(function);
  return perform(
      "launch " + llvm::Twine(kernel.name) + " with " + llvm::Twine(blocks) +
          " blocks of " + llvm::Twine(threads) + " threads in stream " +
          llvm::Twine(std::bit_cast<uintptr_t>(stream)),
      [&](GlobalMemory &memory) {
        if (blocks == 0 || blocks > INT32_MAX || gridY != 1 || gridZ != 1)
          return refuse(kInvalidValue,
                        "a grid has 1 to 2^31 - 1 blocks, along x");
        if (threads == 0 ||
            threads > std::min(kMaxThreads, kernel.maxThreads) || blockY != 1 ||
            blockZ != 1)
          return refuse(kInvalidValue,
                        "a block has more threads than its kernel allows");
        if (sharedBytes > kernel.maxSharedBytes ||
            kernel.parameterBytes > kMaxParameterBytes)
          return refuse(
              kInvalidValue,
              "a kernel has too much shared memory, or too many parameters");
        Traffic traffic;
        bool counts = !getSetting("TENON_EMULATOR_COUNT").empty();
        Fault fault =
            runGrid({kernel.start, kernel.resume, parameters, blocks, threads,
                     sharedBytes, getSetting("TENON_EMULATOR_ORDER"),
                     counts ? &traffic : nullptr},
                    memory);
        if (counts) {
          traffic.print(llvm::errs() << "emulator: " << kernel.name << " ");
          llvm::errs() << "\n";
        }
        return refuse(fault.status, fault.cause);
      });
}

static void addDevice(Driver &driver) {
  driver.init = [](unsigned) { return kSuccess; };
  driver.getErrorString = [](Status, const char **text) {
    return *text = lastCause, kSuccess;
  };
  driver.getDeviceCount = [](int *count) {
    return *count = kDeviceCount, kSuccess;
  };
  driver.getDevice = [](int *device, int index) {
    return *device = index,
           index >= 0 && index < kDeviceCount ? kSuccess : kInvalidDevice;
  };
  driver.getDeviceAttribute = [](int *value, int attribute, int) {
    return *value = attribute == kCapabilityMajor   ? 9
                    : attribute == kCapabilityMinor ? 0
                                                    : kSharedBytes,
           kSuccess;
  };
  driver.getTotalMemory = [](size_t *bytes, int) {
    return *bytes = GlobalMemory::kCapacity, kSuccess;
  };
  driver.retainPrimaryContext = [](Handle *context, int device) {
    return *context = &getDevice(device), kSuccess;
  };
  driver.pushContext = [](Handle context) {
    return contexts.push_back(static_cast<Device *>(context)), kSuccess;
  };
  driver.popContext = [](Handle *) { return contexts.pop_back(), kSuccess; };
}

static void addStreams(Driver &driver) {
  static constexpr auto succeed = [](GlobalMemory &) { return kSuccess; };
  driver.synchronizeContext = [] { return kSuccess; };
  driver.synchronize = [](Handle) {
    return performUncaptured("synchronize", succeed);
  };
  driver.isCapturing = [](Handle, int *status) {
    return *status = isCapturing(), kSuccess;
  };
  // An event is the device whose context made it.
  driver.createEvent = [](Handle *event, unsigned) {
    return *event = contexts.back(), kSuccess;
  };
  driver.destroyEvent = [](Handle) { return kSuccess; };
  driver.recordEvent = [](Handle event, Handle) {
    return event == contexts.back()
               ? kSuccess
               : refuse(kInvalidValue, "the event is of another context");
  };
  driver.awaitEvent = [](Handle, Handle event, unsigned) {
    return perform("wait for cuda:" +
                       llvm::Twine(static_cast<Device *>(event)->index),
                   succeed);
  };
}

static Status encodeTensorMap(void *encoded, int, unsigned rank, void *data,
                              const uint64_t *sizes, const uint64_t *strides,
                              const unsigned *, const unsigned *, int, int, int,
                              int) {
  TensorMap map{std::bit_cast<Address>(data), rank, {}, {sizeof(uint16_t)}};
  bool isValid =
      rank >= 2 && rank <= map.sizes.size() && map.data % 16 == 0 &&
      std::bit_cast<uintptr_t>(encoded) % runtime::kTensorMapAlignment == 0;
  for (unsigned dim = 0; isValid && dim < rank; ++dim) {
    map.sizes[dim] = sizes[dim];
    isValid = sizes[dim] > 0 && sizes[dim] <= uint64_t(1) << 32;
    if (dim > 0) {
      map.strides[dim] = strides[dim - 1];
      isValid &= map.strides[dim] % 16 == 0 && map.strides[dim] < uint64_t(1)
                                                                      << 40;
    }
  }
  if (!isValid)
    return refuse(kInvalidValue,
                  "a tensor map is misaligned, empty or too large");
  std::memcpy(encoded, &map, sizeof(map));
  return kSuccess;
}

static void addKernels(Driver &driver) {
  driver.encodeTensorMap = encodeTensorMap;
  driver.loadModule = loadModule;
  driver.unloadModule = [](Handle module) {
    return delete static_cast<Module *>(module), kSuccess;
  };
  driver.getFunction = [](Handle *function, Handle module, const char *name) {
    auto &kernels = static_cast<Module *>(module)->kernels;
    auto found = kernels.find(name);
    if (found == kernels.end())
      return refuse(kNotFound, "the module has no such kernel");
    return *function = &found->second, kSuccess;
  };
  driver.setFunctionAttribute = [](Handle function, int attribute, int bytes) {
    if (attribute != kMaxDynamicSharedBytes || bytes > kSharedBytes)
      return refuse(kInvalidValue, "a block cannot have so much shared memory");
    return static_cast<Kernel *>(function)->maxSharedBytes = bytes, kSuccess;
  };
  driver.launch = launch;
}

static void addMemory(Driver &driver) {
  using llvm::Twine;
  driver.allocate = [](Address *address, size_t bytes) {
    return performUncaptured(
        "allocate " + Twine(bytes), [&](GlobalMemory &memory) {
          *address = memory.allocate(int64_t(bytes));
          return *address ? kSuccess : refuse(kOutOfMemory, "out of memory");
        });
  };
  driver.free = [](Address address) {
    return performUncaptured("free", [&](GlobalMemory &memory) {
      return memory.free(address) ? kSuccess : kInvalidValue;
    });
  };
  driver.upload = [](Address target, const void *source, size_t bytes, Handle) {
    return performUncaptured(
        "upload " + Twine(bytes), [&](GlobalMemory &memory) {
          return move(memory.find(target, bytes), source, bytes);
        });
  };
  driver.download = [](void *target, Address source, size_t bytes, Handle) {
    return performUncaptured(
        "download " + Twine(bytes), [&](GlobalMemory &memory) {
          return move(target, memory.find(source, bytes), bytes);
        });
  };
  driver.copy = [](Address target, Address source, size_t bytes, Handle) {
    return perform("copy " + Twine(bytes), [&](GlobalMemory &memory) {
      return move(memory.find(target, bytes), memory.find(source, bytes),
                  bytes);
    });
  };
  driver.copyPeer = [](Address target, Handle to, Address source, Handle from,
                       size_t bytes, Handle) {
    Device &peer = *static_cast<Device *>(from);
    std::unique_lock lock(peer.mutex);
    const char *found = peer.memory.find(source, bytes);
    lock.unlock();
    return perform("copy " + Twine(bytes) + " from cuda:" + Twine(peer.index),
                   [&](GlobalMemory &memory) {
                     return move(to == contexts.back()
                                     ? memory.find(target, bytes)
                                     : nullptr,
                                 found, bytes);
                   });
  };
  driver.setWords = [](Address target, unsigned word, size_t count, Handle) {
    std::vector<unsigned> words(count, word);
    size_t bytes = count * sizeof(word);
    return perform("set " + Twine(bytes), [&](GlobalMemory &memory) {
      return move(memory.find(target, bytes), words.data(), bytes);
    });
  };
}

} // namespace tenon::cuda::emulator

const Driver &tenon::cuda::getEmulator() {
  static const Driver &emulated = *[] {
    auto *driver = new Driver;
    for (auto add : {emulator::addDevice, emulator::addStreams,
                     emulator::addKernels, emulator::addMemory})
      add(*driver);
    return driver;
  }();
  return emulated;
}
