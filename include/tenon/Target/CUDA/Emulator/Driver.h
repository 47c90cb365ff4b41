#ifndef TENON_TARGET_CUDA_EMULATOR_DRIVER_H
#define TENON_TARGET_CUDA_EMULATOR_DRIVER_H

#include "tenon/Runtime/CUDA/Driver.h"

namespace tenon::cuda {

/// A driver that runs kernels on the CPU, for tests.
const runtime::cuda::Driver &getEmulator();

} // namespace tenon::cuda

#endif // TENON_TARGET_CUDA_EMULATOR_DRIVER_H
