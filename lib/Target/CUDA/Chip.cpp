#include "tenon/Target/CUDA/Chip.h"

#include "tenon/Runtime/CUDA/Gpu.h"

using namespace llvm;

namespace tenon::cuda {

static constexpr Chip kDefaultChip{"sm_80", 80, 99 << 10};
static constexpr std::array<Chip, 3> kChips{
    {{"sm_75", 75, 64 << 10}, kDefaultChip, {"sm_90", 90, 227 << 10}}};

/// Its kernels have not passed on hardware, so only its name chooses it.
static constexpr Chip kWarpgroupChip{"sm_90a", 90, 227 << 10};

Expected<Chip> Chip::get(StringRef name) {
  if (name.empty())
    return expectedToOptional(of(runtime::cuda::Driver::getInstalled(), 0))
        .value_or(std::nullopt)
        .value_or(kDefaultChip);
  for (const Chip &chip : kChips)
    if (chip.name == name)
      return chip;
  if (name == kWarpgroupChip.name)
    return kWarpgroupChip;
  return createStringError("unknown chip '" + name +
                           "'; Tenon has sm_80, sm_90 and sm_75, each of which "
                           "runs on any newer GPU too, and sm_90a");
}

Expected<std::optional<Chip>> Chip::of(const runtime::cuda::Driver &driver,
                                       int index) {
  runtime::cuda::GpuProperties gpu;
  if (std::string error = gpu.read(driver, index); !error.empty())
    return createStringError(Twine(error));
  for (const Chip &chip : reverse(kChips))
    if (chip.capability <= 10 * gpu.capabilityMajor + gpu.capabilityMinor &&
        chip.sharedBytes <= gpu.maxSharedBytes)
      return chip;
  return std::nullopt;
}

} // namespace tenon::cuda
