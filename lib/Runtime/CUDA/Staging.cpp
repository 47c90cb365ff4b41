#include "Staging.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace tenon::runtime::cuda {

/// Whether some memory between the first element and the last may be no
/// element's.
static bool hasGaps(const TenonValue &tensor) {
  std::vector<std::pair<int64_t, int64_t>> dims;
  for (int32_t dim = 0; dim < tensor.rank; ++dim)
    if (tensor.sizes[dim] != 1)
      dims.emplace_back(tensor.strides[dim], tensor.sizes[dim]);
  std::ranges::sort(dims);
  int64_t covered = 1;
  for (auto [stride, size] : dims) {
    if (stride != covered)
      return true;
    covered *= size;
  }
  return false;
}

/// Copies elements between two tensors, at most one of which is on the host.
/// The driver moves only runs of bytes, so the host rearranges the elements if
/// the strides differ, or if the gaps in `to` may hold another view's.
bool Staging::transfer(const TenonValue &from, bool isFromHost,
                       const TenonValue &to, bool isToHost, bool keepsGaps) {
  keepsGaps = keepsGaps && hasGaps(to);
  if (hasStrides(from, to.strides) && !keepsGaps) {
    auto move = isFromHost ? &Call::upload
                : isToHost ? &Call::download
                           : &Call::copy;
    return (call.*move)(to.data, from.data, getSpanBytes(to));
  }
  TenonValue source = from, target = to;
  OwnedMemory sourceCopy = isFromHost ? nullptr : allocateFor(source),
              targetCopy = isToHost ? nullptr : allocateFor(target);
  if ((!isFromHost && !sourceCopy) || (!isToHost && !targetCopy))
    return call.fail(Failure::outOfMemory());
  if ((sourceCopy &&
       !call.download(source.data, from.data, getSpanBytes(from))) ||
      (targetCopy && keepsGaps &&
       !call.download(target.data, to.data, getSpanBytes(to))))
    return false;
  copyElements(source, target);
  return isToHost || (call.upload(to.data, target.data, getSpanBytes(to)) &&
                      call.synchronize());
}

bool Staging::stageArgument(const Parameter &parameter, const TenonValue &given,
                            TenonValue &ready, bool mustCopy) {
  bool isFromHost = !isCallersOnGpu(parameter);
  if (!isFromHost && !mustCopy && hasStrides(given, ready.strides) &&
      std::bit_cast<uintptr_t>(given.data) % kGpuAlignment == 0)
    return true;
  if (!call.select(parameter.gpu))
    return false;
  OwnedMemory memory(ready.data = call.allocate(getSpanBytes(ready)));
  if (!memory || !transfer(given, isFromHost, ready, /*isToHost=*/false,
                           /*keepsGaps=*/false))
    return false;
  copies.push_back({std::move(memory), &given, ready, parameter.gpu, isFromHost,
                    parameter.isMutated});
  return call.select(kFirstGpu);
}

bool Staging::fetch(TenonValue &result) {
  int64_t bytes = getSpanBytes(result);
  OwnedMemory onGpu(std::exchange(result.data, runtime::allocate(bytes)));
  return (result.data || call.fail(Failure::outOfMemory())) &&
         call.download(result.data, onGpu.get(), bytes);
}

bool Staging::finish(std::span<const Parameter> parameters,
                     std::span<TenonValue> results) {
  bool succeeded = call.awaitChecks();
  for (size_t index = 0; index < results.size(); ++index)
    if (parameters[index].residence != Residence::Host &&
        !isCallersOnGpu(parameters[index]))
      succeeded = succeeded && call.select(parameters[index].gpu) &&
                  fetch(results[index]);
  for (const Copy &copy : copies)
    if (copy.isMutated)
      succeeded = succeeded && call.select(copy.gpu) &&
                  transfer(copy.staged, /*isFromHost=*/false, *copy.original,
                           copy.isFromHost, /*keepsGaps=*/true);
  for (TenonValue &result : results)
    if (!succeeded && result.rank != TenonNumberRank)
      release(std::exchange(result.data, nullptr));
  return succeeded && call.select(kFirstGpu);
}

} // namespace tenon::runtime::cuda
