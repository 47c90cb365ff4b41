// What generated code calls, and how it is called.

#ifndef TENON_RUNTIME_ABI_H
#define TENON_RUNTIME_ABI_H

#include "tenon/Runtime/External.h"
#include "tenon/Runtime/Failure.h"
#include "tenon/Runtime/GpuResources.h"

#include <cstdint>

namespace tenon::runtime {

/// Takes and returns 64-bit words: one for a real number, two for a complex
/// one, and for a tensor its allocation, its data, an offset, its sizes and its
/// strides, as MLIR's memref descriptor has them.
using EntryPoint = void (*)(const int64_t *arguments, int64_t *results);
inline constexpr const char *kEntryPrefix = "tenon_entry_";

using Task = void (*)(void *captured, int64_t number);

/// Whose memory a tensor is in as it enters or leaves a function.
enum class Residence : int8_t {
  Host,
  /// The GPU's, as the program states.
  Gpu,
  /// The GPU's for the function, but the host's for its caller.
  Staged,
};
/// The 64-bit words of scratch memory that a sort needs for each key.
inline constexpr int64_t kSortScratchWords = 4;

/// Kernels may count on this of every buffer on the GPU, in bytes.
inline constexpr int64_t kGpuAlignment = 16;
/// A global with the text that the CUDA driver loads.
inline constexpr const char *kCudaImage = "tenon_cuda_image";
/// A global with the kernels' checks, each as `encodeCheck` writes it.
inline constexpr const char *kCudaMessages = "tenon_cuda_messages";

/// Stands for the first GPU that a program names or, if it names none, for that
/// of the call's stream.
inline constexpr int64_t kFirstGpu = -1;

/// A `CUtensorMap`, which describes an array to Hopper's copy engine (TMA).
inline constexpr int64_t kTensorMapBytes = 128, kTensorMapAlignment = 64,
                         kMaxTensorMapRank = 5;
/// One copy moves a square of 16-bit elements, whose rows are as long as the
/// widest swizzle.
inline constexpr int64_t kTensorMapBoxSide = 64;

/// As the `check` of a `GpuStatus`: the host will never read it, so a failed
/// check must end its kernel with a device-side assertion.
inline constexpr uint32_t kUnwatchedStatus = UINT32_MAX;

/// What the first check to fail on the GPU leaves in its memory.
struct GpuStatus {
  /// The check's offset in `kCudaMessages`, or 0.
  uint32_t check;
  int64_t first, second;
};

/// Hears of each kernel that a thread's calls launch, as a profiler does.
struct KernelObserver {
  void (*notify)(void *context, const char *label) = nullptr;
  void *context = nullptr;
};
void observeKernels(KernelObserver observer);

/// Sets the handler of this thread's calls, and returns the one before.
TenonExternalHandler handleExternalCalls(TenonExternalHandler handler);
/// Runs that handler on row-major `arguments`, whose strides it fills in.
/// `results` come with their declared types, and leave with row-major memory
/// that the caller must `release`.
std::optional<Failure> callExternal(const char *name,
                                    std::span<TenonValue> arguments,
                                    std::span<TenonValue> results);

/// This thread's calls use `resources` until it is called with null.
void useGpuResources(const TenonGpuResources *resources);
const TenonGpuResources *getGpuResources();

/// Asks Linux, once, to let this process use AMX.
bool enableMatrixTiles();

} // namespace tenon::runtime

extern "C" {

/// Ends the current call with the error of a check, as `encodeCheck` writes it.
/// The call frees what it allocated.
[[noreturn]] void tenonFailCheck(const char *check, int64_t first,
                                 int64_t second);
/// Tells this thread's `KernelObserver` of a kernel that is about to run.
void tenonEnterKernel(const char *label);
/// Runs tasks 0 to `count` - 1 in any order, and then fails if one did.
void tenonParallelFor(tenon::runtime::Task task, void *captured, int64_t count);
/// Memory of this thread, valid until it next asks for the same slot.
void *tenonScratch(int64_t slot, int64_t bytes);

/// `callExternal` on the arguments in `values`, and the results after those.
void tenonCallExternal(const char *name, TenonValue *values,
                       int64_t argumentCount, int64_t resultCount);

/// Stores the positions of the keys that a stable, rising sort puts at the
/// places from `begin` up to `end`, at those places of `order`.
void tenonArgsort32(const int32_t *keys, int64_t count, int64_t begin,
                    int64_t end, int64_t *order, void *scratch);
void tenonArgsort64(const int64_t *keys, int64_t count, int64_t begin,
                    int64_t end, int64_t *order, void *scratch);

/// Takes one more reference to a buffer. Freeing drops one. Both do nothing to
/// memory that the call did not allocate.
void tenonRetain(void *memory);
/// Fails if the thread's stack is nearly used up.
void tenonCheckStack();

/// Fails unless the process may use AMX.
void tenonRequireMatrixTiles();

/// The functions below act on `cuda:gpu` from now on. A call starts with
/// `kFirstGpu`.
void tenonCudaSelect(int64_t gpu);
/// Memory of the GPU, which is freed like any other.
void *tenonCudaAllocate(int64_t bytes);
/// A copy on the GPU, which lasts as long as the program.
void *tenonCudaGetConstant(const void *data, int64_t bytes);
/// The `GpuStatus`, for a kernel that is about to be launched.
void *tenonCudaGetStatus();
void tenonCudaUpload(void *target, const void *source, int64_t bytes);
void tenonCudaDownload(void *target, const void *source, int64_t bytes);
void tenonCudaCopyFromPeer(void *target, const void *source, int64_t bytes,
                           int64_t peer);
/// Describes an array of 16-bit elements, from its innermost dimension, which
/// is dense, on. `strides` has those of the others, in bytes. Copies swizzle
/// their rows, and read zeros outside the array.
void tenonCudaEncodeTensorMap(void *map, void *data, int64_t rank,
                              const uint64_t *sizes, const uint64_t *strides);
/// `parameters` has the address of each.
void tenonCudaLaunch(const char *name, int64_t blocks, int64_t threads,
                     int64_t sharedBytes, void **parameters);
/// Waits for the launched kernels, and fails the call if a run-time check
/// failed in any of them.
void tenonAwaitChecks();

// MLIR's lowering of memrefs fixes these two names.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
void *_mlir_memref_to_llvm_alloc(int64_t bytes);
void _mlir_memref_to_llvm_free(void *memory);
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
}

// clang-format off
/// Applies X to the name of each function above.
#define TENON_RUNTIME_FUNCTIONS(X) \
  X(tenonEnterKernel) \
  X(tenonFailCheck) \
  X(tenonParallelFor) \
  X(tenonScratch) \
  X(tenonCallExternal) \
  X(tenonArgsort32) \
  X(tenonArgsort64) \
  X(tenonRetain) \
  X(tenonRequireMatrixTiles) \
  X(tenonCheckStack) \
  X(tenonCudaSelect) \
  X(tenonCudaAllocate) \
  X(tenonCudaGetConstant) \
  X(tenonCudaGetStatus) \
  X(tenonCudaUpload) \
  X(tenonCudaDownload) \
  X(tenonCudaCopyFromPeer) \
  X(tenonCudaEncodeTensorMap) \
  X(tenonCudaLaunch) \
  X(tenonAwaitChecks) \
  X(_mlir_memref_to_llvm_alloc) \
  X(_mlir_memref_to_llvm_free)
// clang-format on

#endif // TENON_RUNTIME_ABI_H
