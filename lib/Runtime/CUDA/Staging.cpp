#include "Staging.h"

#include <bit>
#include <utility>

namespace tenon::runtime::cuda {

bool Staging::stageArgument(const Parameter &parameter, TenonValue &value) {
  bool isFromHost = !isCallersOnGpu(parameter);
  if (parameter.residence == Residence::Host ||
      (!isFromHost &&
       std::bit_cast<uintptr_t>(value.data) % kGpuAlignment == 0))
    return true;
  int64_t bytes = getSpanBytes(value);
  OwnedMemory memory(call.allocate(bytes));
  if (!memory || !(call.*(isFromHost ? &Call::upload : &Call::copy))(
                     memory.get(), value.data, bytes))
    return false;
  void *original = std::exchange(value.data, memory.get());
  copies.push_back(
      {std::move(memory), original, bytes, isFromHost, parameter.isMutated});
  return true;
}

bool Staging::fetch(TenonValue &result) {
  int64_t bytes = getSpanBytes(result);
  OwnedMemory onGpu(std::exchange(result.data, runtime::allocate(bytes)));
  return (result.data || call.fail(kOutOfMemoryMessage)) &&
         call.download(result.data, onGpu.get(), bytes);
}

bool Staging::finish(std::span<const Parameter> parameters,
                     std::span<TenonValue> results) {
  bool succeeded = call.awaitChecks();
  for (size_t index = 0; index < results.size(); ++index)
    if (parameters[index].residence != Residence::Host &&
        !isCallersOnGpu(parameters[index]))
      succeeded = succeeded && fetch(results[index]);
  for (const Copy &copy : copies)
    if (copy.isMutated)
      succeeded = succeeded &&
                  (call.*(copy.isFromHost ? &Call::download : &Call::copy))(
                      copy.original, copy.memory.get(), copy.bytes);
  for (TenonValue &result : results)
    if (!succeeded && result.rank != TenonNumberRank)
      release(std::exchange(result.data, nullptr));
  return succeeded;
}

} // namespace tenon::runtime::cuda
