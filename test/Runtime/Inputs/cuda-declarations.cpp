// Compiles only if Tenon declares the driver's functions and constants as
// cuda.h does.

#include "tenon/Runtime/ABI.h"
#include "tenon/Runtime/CUDA/Driver.h"

#if __has_include(<cuda.h>)
#include <cuda.h>

#include <type_traits>

using namespace tenon::runtime::cuda;

/// An enum as `int`, and a handle as `void *`.
template <typename T>
struct Plain {
  using Type =
      std::conditional_t<std::is_enum_v<T>, int,
                         std::conditional_t<std::is_class_v<T>, void, T>>;
};
template <typename T>
struct Plain<T *> {
  using Type = typename Plain<T>::Type *;
};
template <typename Result, typename... Parameters>
struct Plain<Result(Parameters...)> {
  using Type =
      typename Plain<Result>::Type(typename Plain<Parameters>::Type...);
};

#define CHECK(member, symbol, parameters)                                      \
  static_assert(std::is_same_v<Plain<decltype(&(symbol))>::Type,               \
                               decltype(Driver::member)>);
TENON_CUDA_FUNCTIONS(CHECK)

static_assert(kSuccess == CUDA_SUCCESS &&
              kInvalidValue == CUDA_ERROR_INVALID_VALUE &&
              kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY &&
              kNoDevice == CUDA_ERROR_NO_DEVICE &&
              kInvalidDevice == CUDA_ERROR_INVALID_DEVICE &&
              kInvalidImage == CUDA_ERROR_INVALID_IMAGE &&
              kInvalidContext == CUDA_ERROR_INVALID_CONTEXT &&
              kNotFound == CUDA_ERROR_NOT_FOUND &&
              kIllegalAddress == CUDA_ERROR_ILLEGAL_ADDRESS &&
              kAssertionFailed == CUDA_ERROR_ASSERT &&
              kMisalignedAddress == CUDA_ERROR_MISALIGNED_ADDRESS &&
              kLaunchFailed == CUDA_ERROR_LAUNCH_FAILED);
static_assert(
    kCapabilityMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR &&
    kCapabilityMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR &&
    kMaxSharedBytes == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN &&
    kMaxDynamicSharedBytes == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
    kErrorLog == CU_JIT_ERROR_LOG_BUFFER &&
    kErrorLogBytes == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES &&
    kEventWithoutTiming == CU_EVENT_DISABLE_TIMING);
static_assert(kMapOf16BitWords == CU_TENSOR_MAP_DATA_TYPE_UINT16 &&
              kMapNotInterleaved == CU_TENSOR_MAP_INTERLEAVE_NONE &&
              kMapSwizzle128 == CU_TENSOR_MAP_SWIZZLE_128B &&
              kMapPromotion128 == CU_TENSOR_MAP_L2_PROMOTION_L2_128B &&
              kMapFillsWithZeros == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE &&
              tenon::runtime::kTensorMapBytes == sizeof(CUtensorMap));
#endif
