#include "tenon/Runtime/Function.h"

#include "CUDA/Staging.h"
#include "Call.h"

#include <algorithm>
#include <array>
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

static std::string format(std::span<const int64_t> sizes,
                          const char *separator) {
  std::string text;
  for (int64_t size : sizes)
    text += (size == kDynamic ? "?" : std::to_string(size)) + separator;
  return text;
}

static std::string formatType(TenonDtype dtype, bool isNumber,
                              std::span<const int64_t> sizes) {
  std::string name(getName(dtype));
  return isNumber ? "a number of type " + name
                  : "a tensor<" + format(sizes, "x") + name + ">";
}

std::string describe(const Parameter &parameter) {
  return formatType(parameter.dtype, parameter.isNumber, parameter.shape);
}

/// A caller in C can fill a value with anything.
static bool isWellFormed(const TenonValue &value) {
  double count = 1;
  for (int64_t size : getSizes(value))
    count *= double(size);
  return std::bit_cast<uint32_t>(value.dtype) <= TenonComplex128 &&
         value.rank >= TenonNumberRank && value.rank <= TenonMaxRank &&
         count <= double(kMaxElements) &&
         (value.rank == TenonNumberRank || value.data || count == 0);
}

static bool matches(const Parameter &parameter, const TenonValue &value) {
  // As in Python, a bool is an int, and either serves as a float.
  if (parameter.isNumber)
    return value.rank == TenonNumberRank && value.dtype <= parameter.dtype;
  return value.rank == int32_t(parameter.shape.size()) &&
         value.dtype == parameter.dtype &&
         std::ranges::equal(parameter.shape, getSizes(value),
                            [](int64_t declared, int64_t size) {
                              return declared == kDynamic ? size >= 0
                                                          : declared == size;
                            });
}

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

std::optional<std::string> Function::run(std::vector<int64_t> &arguments,
                                         std::span<TenonValue> results,
                                         cuda::Staging *gpu) const {
  size_t count = 0;
  for (const Parameter &result : signature.results)
    count += 5 + 2 * result.shape.size();
  std::vector<int64_t> words(count);
  Frame frame;
  if (const char *error =
          frame.run([&] { entry(arguments.data(), words.data()); })) {
    // A kernel may have failed before the host did.
    std::string own = error;
    return gpu && !gpu->call.awaitChecks() ? gpu->call.getError() : own;
  }
  const int64_t *next = words.data();
  for (size_t index = 0; index < results.size(); ++index) {
    next = decode(signature.results[index], next, results[index]);
    if (!signature.results[index].isNumber)
      frame.disown(results[index].data);
  }
  if (gpu && !gpu->finish(signature.results, results))
    return gpu->call.getError();
  return std::nullopt;
}

std::optional<std::string>
Function::runWithState(std::vector<int64_t> &arguments,
                       std::span<TenonValue> results, FrozenState &state,
                       int64_t bytes, cuda::Staging *gpu) const {
  std::unique_lock filling(state.mutex);
  if (!state.memory)
    state.memory.reset(gpu ? gpu->call.allocate(bytes) : allocate(bytes));
  if (!state.memory)
    return complain("has no memory for its frozen arguments");
  auto address = std::bit_cast<int64_t>(state.memory.get());
  arguments.insert(arguments.end(),
                   {address, address, 0, bytes, 1, !state.isFilled});
  if (state.isFilled)
    filling.unlock();
  std::optional<std::string> error = run(arguments, results, gpu);
  // Calls in other streams will read it too.
  if (filling)
    state.isFilled = !error && (!gpu || gpu->call.synchronize());
  return error;
}

std::string Function::complain(const std::string &cause) const {
  return signature.sourceLine + "function '" + signature.name + "' " + cause;
}

static std::string reject(size_t index, const std::string &wanted,
                          const std::string &given) {
  return "takes " + wanted + " as argument " + std::to_string(index) +
         ", but got " + given;
}

static std::string rejectStrides(size_t index, const int64_t *wanted,
                                 const TenonValue &value) {
  auto rank = size_t(value.rank);
  return reject(index, "strides [ " + format({wanted, rank}, " ") + "]",
                "[ " + format({value.strides, rank}, " ") + "]");
}

std::optional<std::string>
Function::check(std::span<const TenonValue> arguments,
                size_t resultCount) const {
  if (arguments.size() != signature.arguments.size())
    return complain("takes " + std::to_string(signature.arguments.size()) +
                    " arguments, but got " + std::to_string(arguments.size()));
  if (resultCount != signature.results.size())
    return complain("has " + std::to_string(signature.results.size()) +
                    " results");
  for (size_t index = 0; index < arguments.size(); ++index) {
    const Parameter &parameter = signature.arguments[index];
    const TenonValue &value = arguments[index];
    if (!isWellFormed(value))
      return complain(reject(
          index, describe(parameter),
          "one with no data, over 2^48 elements, or a bad dtype or rank"));
    if (!matches(parameter, value))
      return complain(
          reject(index, describe(parameter),
                 formatType(value.dtype, value.rank < 0, getSizes(value))));
    if (!parameter.strides.empty() &&
        !hasStrides(value, parameter.strides.data()))
      return complain(rejectStrides(index, parameter.strides.data(), value));
  }
  return std::nullopt;
}

std::optional<std::string> Function::call(std::span<const TenonValue> arguments,
                                          std::span<TenonValue> results,
                                          FrozenState *given,
                                          const TenonStream *stream) const {
  if (std::optional<std::string> error = check(arguments, results.size()))
    return error;
  FrozenState fresh;
  FrozenState &state = given ? *given : fresh;
  if (delegate)
    return delegate->call(signature, arguments, results, state.delegated,
                          stream);
  std::optional<cuda::Staging> staging;
  cuda::Staging *gpu = program ? &staging.emplace(*program, stream) : nullptr;
  if (gpu && !gpu->call.getError().empty())
    return gpu->call.getError();

  std::vector<int64_t> words;
  words.reserve(8 * arguments.size() + 8);
  std::vector<Staged> staged;
  for (size_t index = 0; index < arguments.size(); ++index) {
    const Parameter &parameter = signature.arguments[index];
    const TenonValue &value = arguments[index];
    if (parameter.isNumber) {
      encodeNumber(parameter.dtype, value, words);
      continue;
    }
    std::array<int64_t, TenonMaxRank> dense;
    int64_t count = getDenseStrides(parameter.dimOrder, value, dense.data());
    const TenonValue *ready = &value;
    // A copy puts the argument on guard pages too.
    if (parameter.strides.empty() &&
        (!hasStrides(value, dense.data()) || (usesGuardPages() && !gpu))) {
      if (gpu && gpu->isCallersOnGpu(parameter))
        return complain(rejectStrides(index, dense.data(), value));
      OwnedMemory memory(allocate(count * getByteSize(value.dtype)));
      if (!memory)
        return complain("has no memory to copy argument " +
                        std::to_string(index));
      staged.push_back({&value, value, std::move(memory), parameter.isMutated});
      TenonValue &copy = staged.back().copy;
      copy.data = staged.back().memory.get();
      std::copy_n(dense.begin(), value.rank, copy.strides);
      copyElements(value, copy);
      ready = &copy;
    }
    TenonValue moved;
    if (gpu) {
      ready = &(moved = *ready);
      if (!gpu->stageArgument(parameter, moved))
        return gpu->call.getError();
    }
    encodeTensor(*ready, words);
  }

  std::optional<std::string> error =
      signature.frozenBytes
          ? runWithState(words, results, state, *signature.frozenBytes, gpu)
          : run(words, results, gpu);
  for (const Staged &argument : staged)
    if (argument.isMutated && !error)
      copyElements(argument.copy, *argument.original);
  return error;
}

} // namespace tenon::runtime
