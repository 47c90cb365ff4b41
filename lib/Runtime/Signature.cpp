#include "tenon/Runtime/Signature.h"

#include <algorithm>
#include <bit>
#include <tuple>

namespace tenon::runtime {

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

std::pair<int64_t, int64_t> Parameter::getRange(size_t dim) const {
  if (shape[dim] != kDynamic)
    return {shape[dim], shape[dim]};
  return {minSizes.empty() ? 0 : minSizes[dim],
          maxSizes.empty() ? INT64_MAX : maxSizes[dim]};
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

static bool hasType(const Parameter &parameter, const TenonValue &value) {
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

/// What `parameter` wants, and what is wrong with `value`.
static std::optional<std::pair<std::string, std::string>>
findMismatch(const Parameter &parameter, const TenonValue &value) {
  if (!isWellFormed(value))
    return {
        {describe(parameter),
         "got one with no data, over 2^48 elements, or a bad dtype or rank"}};
  if (!hasType(parameter, value))
    return {
        {describe(parameter),
         "got " + formatType(value.dtype, value.rank < 0, getSizes(value))}};
  size_t rank = parameter.shape.size();
  for (size_t dim = 0; dim < rank; ++dim) {
    auto [least, most] = parameter.getRange(dim);
    if (int64_t size = value.sizes[dim]; size < least || size > most)
      return {{describe(parameter),
               "size " + std::to_string(dim) + " of " +
                   (parameter.name.empty() ? "it" : parameter.name) +
                   (size < least ? " is below " + std::to_string(least)
                                 : " is above " + std::to_string(most)) +
                   ": it is " + std::to_string(size)}};
  }
  if (!parameter.strides.empty() &&
      !hasStrides(value, parameter.strides.data()))
    return {{"strides [ " + format(parameter.strides, " ") + "]",
             "got [ " + format({value.strides, rank}, " ") + "]"}};
  return std::nullopt;
}

std::optional<Failure> Signature::check(std::span<const TenonValue> given,
                                        size_t resultCount) const {
  auto reject = [&](const std::string &cause) {
    return Failure(TenonArgumentError,
                   sourceLine + "function '" + name + "' " + cause);
  };
  if (given.size() != arguments.size())
    return reject("takes " + std::to_string(arguments.size()) +
                  " arguments, but got " + std::to_string(given.size()));
  if (resultCount != results.size())
    return reject("has " + std::to_string(results.size()) + " results");
  for (size_t index = 0; index < given.size(); ++index) {
    const Parameter &parameter = arguments[index];
    if (auto mismatch = findMismatch(parameter, given[index]))
      return reject(
          "takes " + mismatch->first + " as argument " + std::to_string(index) +
          (parameter.name.empty() ? "" : " (" + parameter.name + ")") +
          ", but " + mismatch->second);
  }
  return std::nullopt;
}

static TenonParameter describeForC(const Parameter &parameter) {
  TenonParameter described{.name = parameter.name.c_str(),
                           .dtype = parameter.dtype,
                           .rank = parameter.isNumber
                                       ? TenonNumberRank
                                       : int32_t(parameter.shape.size()),
                           .isMutated = parameter.isMutated};
  for (size_t dim = 0; dim < parameter.shape.size(); ++dim)
    std::tie(described.minSizes[dim], described.maxSizes[dim]) =
        parameter.getRange(dim);
  return described;
}

DescribedSignature::DescribedSignature(Signature given)
    : signature(std::move(given)) {
  for (const auto *list : {&signature.arguments, &signature.results})
    std::ranges::transform(*list, std::back_inserter(parameters), describeForC);
  description = {signature.name.c_str(), signature.arguments.size(),
                 signature.results.size(), parameters.data(),
                 parameters.data() + signature.arguments.size()};
}

} // namespace tenon::runtime
