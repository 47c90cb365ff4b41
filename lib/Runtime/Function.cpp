#include "tenon/Runtime/Function.h"

#include "CUDA/Staging.h"
#include "Call.h"
#include "Threads.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>

namespace tenon::runtime {

namespace {
/// An argument that came in the wrong layout, and its dense copy.
struct Staged {
  const TenonValue *original;
  TenonValue copy;
  OwnedMemory memory;
  bool isMutated;
};
} // namespace

/// A complex tensor has a last dimension for its two parts.
static void encodeTensor(const TenonValue &value, std::vector<int64_t> &words) {
  bool hasParts = isComplex(value.dtype);
  auto address = std::bit_cast<int64_t>(value.data);
  words.insert(words.end(), {address, address, 0});
  words.insert(words.end(), value.sizes, value.sizes + value.rank);
  if (hasParts)
    words.push_back(2);
  for (int32_t dim = 0; dim < value.rank; ++dim)
    words.push_back(value.strides[dim] * (hasParts ? 2 : 1));
  if (hasParts)
    words.push_back(1);
}

/// Returns the words after those of the result.
static const int64_t *decode(const Parameter &result, const int64_t *words,
                             TenonValue &value) {
  int hasParts = isComplex(result.dtype);
  value.dtype = result.dtype;
  value.rank = result.isNumber ? TenonNumberRank : int32_t(result.shape.size());
  if (result.isNumber) {
    std::memcpy(value.parts, words, (1 + hasParts) * sizeof(int64_t));
    value.integer &= result.dtype == TenonBool ? 1 : -1;
    return words + 1 + hasParts;
  }
  value.data = std::bit_cast<void *>(words[0]);
  const int64_t *sizes = words + 3, *strides = sizes + value.rank + hasParts;
  for (int32_t dim = 0; dim < value.rank; ++dim) {
    value.sizes[dim] = sizes[dim];
    value.strides[dim] = strides[dim] >> hasParts;
  }
  return strides + value.rank + hasParts;
}

/// For each argument: whether it may share memory with another.
/// Kernels may update an argument in place, so a mutated one that does must be
/// a copy. The list is empty if none is mutated.
static std::vector<bool> findOverlaps(const Signature &signature,
                                      std::span<const TenonValue> arguments) {
  if (std::ranges::none_of(signature.arguments, &Parameter::isMutated))
    return {};
  std::vector<bool> isAliased(arguments.size());
  struct Extent {
    uintptr_t begin, end;
    size_t index;
  };
  std::vector<Extent> extents;
  for (size_t index = 0; index < arguments.size(); ++index) {
    if (signature.arguments[index].isNumber)
      continue;
    auto begin = std::bit_cast<uintptr_t>(arguments[index].data);
    // An argument with a negative stride is copied anyway.
    if (int64_t bytes = getSpanBytes(arguments[index]); bytes > 0)
      extents.push_back({begin, begin + bytes, index});
  }
  std::ranges::sort(extents, {}, &Extent::begin);
  uintptr_t reach = 0;
  for (size_t position = 0; position < extents.size(); ++position) {
    auto [begin, end, index] = extents[position];
    bool overlaps = begin < reach || (position + 1 < extents.size() &&
                                      extents[position + 1].begin < end);
    isAliased[index] = overlaps;
    reach = std::max(reach, end);
  }
  return isAliased;
}

void FrozenState::invalidate() {
  std::scoped_lock lock(mutex);
  isFilled = false;
  delegated.reset();
}

std::optional<Failure> Function::run(std::vector<int64_t> &arguments,
                                     std::span<TenonValue> results,
                                     cuda::Staging *gpu) const {
  const Signature &signature = getSignature();
  size_t count = 0;
  for (const Parameter &result : signature.results)
    count += 5 + 2 * result.shape.size();
  std::vector<int64_t> words(count);
  Frame frame;
  std::optional<Failure> failure;
  auto enter = [&] {
    failure = frame.run([&] { entry(arguments.data(), words.data()); });
  };
  runWithThreads(*keepsTeam, std::ref(enter));
  // A kernel may have failed before the host did.
  if (failure)
    return gpu && !gpu->call.awaitChecks() ? gpu->call.getFailure() : failure;
  const int64_t *next = words.data();
  for (size_t index = 0; index < results.size(); ++index) {
    next = decode(signature.results[index], next, results[index]);
    if (!signature.results[index].isNumber)
      frame.disown(results[index].data);
  }
  if (gpu && !gpu->finish(signature.results, results))
    return gpu->call.getFailure();
  return std::nullopt;
}

std::optional<Failure> Function::runWithState(std::vector<int64_t> &arguments,
                                              std::span<TenonValue> results,
                                              FrozenState &state, int64_t bytes,
                                              cuda::Staging *gpu) const {
  bool isCaptured = gpu && gpu->call.isCaptured();
  std::unique_lock filling(state.mutex);
  if (!state.memory)
    state.memory.reset(gpu ? gpu->call.allocate(bytes, isCaptured
                                                           ? Lifetime::Short
                                                           : Lifetime::Long)
                           : allocate(bytes, Lifetime::Long));
  if (!state.memory)
    return gpu ? gpu->call.getFailure() : Failure::outOfMemory();
  auto address = std::bit_cast<int64_t>(state.memory.get());
  arguments.insert(arguments.end(),
                   {address, address, 0, bytes, 1, !state.isFilled});
  if (state.isFilled)
    filling.unlock();
  std::optional<Failure> failure = run(arguments, results, gpu);
  // Calls in other streams will read it too.
  if (filling && !isCaptured)
    state.isFilled = !failure && (!gpu || gpu->call.synchronize());
  return failure;
}

std::optional<Failure> Function::call(std::span<const TenonValue> arguments,
                                      std::span<TenonValue> results,
                                      FrozenState *given,
                                      const TenonStream *stream) const {
  const Signature &signature = getSignature();
  if (auto failure = signature.check(arguments, results.size()))
    return failure;
  FrozenState fresh;
  FrozenState &state = given ? *given : fresh;
  if (delegate)
    return delegate->call(signature, arguments, results, state.delegated,
                          stream);
  std::optional<cuda::Staging> staging;
  cuda::Staging *gpu = program ? &staging.emplace(*program, stream) : nullptr;
  if (gpu && gpu->call.getFailure())
    return gpu->call.getFailure();

  std::vector<int64_t> words;
  words.reserve(8 * arguments.size() + 8);
  std::vector<Staged> staged;
  std::vector<bool> isAliased = findOverlaps(signature, arguments);
  for (size_t index = 0; index < arguments.size(); ++index) {
    const Parameter &parameter = signature.arguments[index];
    const TenonValue &value = arguments[index];
    if (parameter.isNumber) {
      encodeNumber(parameter.dtype, value, words);
      continue;
    }
    bool mustCopy = parameter.isMutated && isAliased[index];
    TenonValue ready = value;
    if (parameter.strides.empty())
      getDenseStrides(parameter.dimOrder, value, ready.strides);
    if (gpu && parameter.residence != Residence::Host) {
      if (!gpu->stageArgument(parameter, value, ready, mustCopy))
        return gpu->call.getFailure();
    } else if (!hasStrides(value, ready.strides) || mustCopy ||
               // A copy puts a dense argument on guard pages too.
               (parameter.strides.empty() && usesGuardPages())) {
      OwnedMemory memory = allocateFor(ready);
      if (!memory)
        return Failure::outOfMemory();
      copyElements(value, ready);
      staged.push_back({&value, ready, std::move(memory), parameter.isMutated});
    }
    encodeTensor(ready, words);
  }

  // A graph may outlive the caller's state, so it fills one of its own.
  bool isCaptured = gpu && gpu->call.isCaptured();
  std::optional<Failure> failure =
      signature.frozenBytes
          ? runWithState(words, results, isCaptured ? fresh : state,
                         *signature.frozenBytes, gpu)
          : run(words, results, gpu);
  for (const Staged &argument : staged)
    if (argument.isMutated && !failure)
      copyElements(argument.copy, *argument.original);
  return failure;
}

} // namespace tenon::runtime
