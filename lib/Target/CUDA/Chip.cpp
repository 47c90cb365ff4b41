#include "tenon/Target/CUDA/Chip.h"

#include "tenon/Runtime/CUDA/Gpu.h"

using namespace llvm;

namespace tenon::cuda {

static constexpr std::array<Chip, 2> kChips{
    {{"sm_80", 8, 99 << 10}, {"sm_90", 9, 227 << 10}}};

Expected<Chip> Chip::get(StringRef name) {
  if (name.empty())
    return expectedToOptional(of(runtime::cuda::Driver::getInstalled(), 0))
        .value_or(std::nullopt)
        .value_or(kChips.front());
  for (const Chip &chip : kChips)
    if (chip.name == name)
      return chip;
  return createStringError(
      "unknown chip '" + name +
      "'; Tenon has sm_80, which runs on any newer GPU too, and sm_90");
}

Expected<std::optional<Chip>> Chip::of(const runtime::cuda::Driver &driver,
                                       int index) {
  std::string error;
  const runtime::cuda::Gpu *gpu = runtime::cuda::Gpu::get(driver, index, error);
  if (!gpu)
    return createStringError(Twine(error));
  for (const Chip &chip : reverse(kChips))
    if (chip.capabilityMajor <= gpu->capabilityMajor &&
        chip.sharedBytes <= gpu->maxSharedBytes)
      return chip;
  return std::nullopt;
}

} // namespace tenon::cuda
