#ifndef TENON_LIB_TARGET_CUDA_EMULATOR_WARP_H
#define TENON_LIB_TARGET_CUDA_EMULATOR_WARP_H

#include "Thread.h"

namespace tenon::cuda::emulator {

using Warp = std::array<Operands *, 32>;

/// The f16 in the low half of `bits`.
float decodeHalf(uint32_t bits);

/// Runs an instruction that all lanes of a warp wait at.
void executeTogether(Instruction instruction, const Warp &warp);

} // namespace tenon::cuda::emulator

#endif // TENON_LIB_TARGET_CUDA_EMULATOR_WARP_H
