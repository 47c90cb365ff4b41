// How a translated kernel meets the emulator.

#ifndef TENON_LIB_TARGET_CUDA_EMULATOR_THREAD_H
#define TENON_LIB_TARGET_CUDA_EMULATOR_THREAD_H

#include <array>
#include <cstdint>

namespace tenon::cuda::emulator {

/// What NVVM's intrinsics become.
enum class Instruction : uint8_t {
  ThreadIndex,
  BlockIndex,
  ConvertToTf32,
  CopyAsync4,
  CopyAsync8,
  CopyAsync16,
  CommitCopies,
  WaitForCopies,
  FailAssertion,
  // These go to the block's `AsyncUnits`.
  InitBarrier,
  Arrive,
  ExpectBytes,
  CopyBox,
  Fence,
  WarpgroupMultiplyF16,
  WarpgroupMultiplyBF16,
  CommitMultiplies,
  WaitForMultiplies,
  Exit,
  // The thread stops at these until its block, or its warp, has come too.
  Barrier,
  AwaitPhase,
  Shuffle,
  LoadMatrices,
  LoadTransposedMatrices,
  MultiplyF16,
  MultiplyBF16,
  MultiplyTf32,
};

inline bool isAsync(Instruction instruction) {
  return instruction >= Instruction::InitBarrier &&
         instruction < Instruction::Exit;
}

inline bool waits(Instruction instruction) {
  return instruction >= Instruction::Barrier;
}

/// What each thread has of the results of a `wgmma`.
inline constexpr uint64_t kWarpgroupAccumulators = 128;

/// A word for each operand of an instruction, and afterwards for each result.
/// An operand that it lacks is all ones.
struct Operands {
  std::array<uint64_t, kWarpgroupAccumulators + 8> words;
};

/// Runs a thread until it first waits, and returns its coroutine.
using Start = void *(*)(Operands * thread, void **parameters);
using Resume = void (*)(void *coroutine);

/// Where shared memory starts in its address space.
inline constexpr uint64_t kSharedBase = 1 << 20;

/// What translated code calls. `site` tells the places in a kernel apart, and
/// is 0 for the instruction that the thread waits at.
void execute(Operands *thread, uint32_t instruction, uint32_t site);
void *access(Operands *thread, uint64_t address, uint32_t bytes,
             uint32_t alignment, uint32_t isShared, uint32_t site);
void *allocateFrame(Operands *thread, uint64_t bytes);

} // namespace tenon::cuda::emulator

#endif // TENON_LIB_TARGET_CUDA_EMULATOR_THREAD_H
