// The part of CUDA's driver API that Tenon calls. It is declared here so that
// building needs no toolkit; a test holds it against cuda.h.

#ifndef TENON_RUNTIME_CUDA_DRIVER_H
#define TENON_RUNTIME_CUDA_DRIVER_H

#include <cstddef>
#include <cstdint>
#include <string>

namespace tenon::runtime::cuda {

using Status = int;
using Address = unsigned long long;
/// A context, a module, a function, a stream or an event.
using Handle = void *;

inline constexpr Status kSuccess = 0, kInvalidValue = 1, kOutOfMemory = 2,
                        kNoDevice = 100, kInvalidDevice = 101,
                        kInvalidImage = 200, kInvalidContext = 201,
                        kNotFound = 500, kIllegalAddress = 700,
                        kAssertionFailed = 710, kMisalignedAddress = 716,
                        kLaunchFailed = 719;
/// Attributes of a device, of a function, and of loading a module.
inline constexpr int kCapabilityMajor = 75, kCapabilityMinor = 76,
                     kMaxSharedBytes = 97;
inline constexpr int kMaxDynamicSharedBytes = 8;
inline constexpr int kErrorLog = 5, kErrorLogBytes = 6;
inline constexpr unsigned kEventWithoutTiming = 2;
/// The settings of a tensor map.
inline constexpr int kMapOf16BitWords = 1, kMapNotInterleaved = 0,
                     kMapSwizzle128 = 3, kMapPromotion128 = 2,
                     kMapFillsWithZeros = 0;

/// A kernel that needs more shared memory must ask for it.
inline constexpr int64_t kDefaultSharedBytes = 48 << 10;

/// X(member, symbol, parameters)
#define TENON_CUDA_FUNCTIONS(X)                                                \
  X(init, cuInit, (unsigned))                                                  \
  X(getErrorString, cuGetErrorString, (Status, const char **))                 \
  X(getDeviceCount, cuDeviceGetCount, (int *))                                 \
  X(getDevice, cuDeviceGet, (int *, int))                                      \
  X(getDeviceAttribute, cuDeviceGetAttribute, (int *, int, int))               \
  X(getTotalMemory, cuDeviceTotalMem_v2, (size_t *, int))                      \
  X(retainPrimaryContext, cuDevicePrimaryCtxRetain, (Handle *, int))           \
  X(pushContext, cuCtxPushCurrent_v2, (Handle))                                \
  X(popContext, cuCtxPopCurrent_v2, (Handle *))                                \
  X(synchronizeContext, cuCtxSynchronize, ())                                  \
  X(loadModule, cuModuleLoadDataEx,                                            \
    (Handle *, const void *, unsigned, int *, void **))                        \
  X(unloadModule, cuModuleUnload, (Handle))                                    \
  X(getFunction, cuModuleGetFunction, (Handle *, Handle, const char *))        \
  X(setFunctionAttribute, cuFuncSetAttribute, (Handle, int, int))              \
  X(launch, cuLaunchKernel,                                                    \
    (Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,       \
     unsigned, Handle, void **, void **))                                      \
  X(allocate, cuMemAlloc_v2, (Address *, size_t))                              \
  X(free, cuMemFree_v2, (Address))                                             \
  X(upload, cuMemcpyHtoDAsync_v2, (Address, const void *, size_t, Handle))     \
  X(download, cuMemcpyDtoHAsync_v2, (void *, Address, size_t, Handle))         \
  X(copy, cuMemcpyDtoDAsync_v2, (Address, Address, size_t, Handle))            \
  X(setWords, cuMemsetD32Async, (Address, unsigned, size_t, Handle))           \
  X(copyPeer, cuMemcpyPeerAsync,                                               \
    (Address, Handle, Address, Handle, size_t, Handle))                        \
  X(encodeTensorMap, cuTensorMapEncodeTiled,                                   \
    (void *, int, unsigned, void *, const uint64_t *, const uint64_t *,        \
     const unsigned *, const unsigned *, int, int, int, int))                  \
  X(createEvent, cuEventCreate, (Handle *, unsigned))                          \
  X(recordEvent, cuEventRecord, (Handle, Handle))                              \
  X(destroyEvent, cuEventDestroy_v2, (Handle))                                 \
  X(awaitEvent, cuStreamWaitEvent, (Handle, Handle, unsigned))                 \
  X(isCapturing, cuStreamIsCapturing, (Handle, int *))                         \
  X(synchronize, cuStreamSynchronize, (Handle))

struct Driver {
  // NOLINTBEGIN(bugprone-macro-parentheses): these are declarators.
#define TENON_DECLARE(member, symbol, parameters)                              \
  Status(*member) parameters = nullptr;
  // NOLINTEND(bugprone-macro-parentheses)
  TENON_CUDA_FUNCTIONS(TENON_DECLARE)
#undef TENON_DECLARE
  /// Why none of them may be called, if that is so. Otherwise only
  /// `encodeTensorMap` may be null, since drivers before CUDA 12 lack it.
  std::string error;

  /// NVIDIA's, which is loaded and started on the first call.
  static const Driver &getInstalled();
  std::string describe(Status status) const;
};

} // namespace tenon::runtime::cuda

#endif // TENON_RUNTIME_CUDA_DRIVER_H
