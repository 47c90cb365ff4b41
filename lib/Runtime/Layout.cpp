#include "tenon/Runtime/Layout.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>
#include <ranges>

namespace tenon::runtime {

namespace {
struct DtypeInfo {
  std::string_view name;
  int64_t bytes;
};
} // namespace

static constexpr std::array<DtypeInfo, 14> kDtypes = {{
    {"i1", 1},
    {"ui8", 1},
    {"i8", 1},
    {"i16", 2},
    {"i32", 4},
    {"i64", 8},
    {"f16", 2},
    {"bf16", 2},
    {"f32", 4},
    {"f64", 8},
    {"complex<f16>", 4},
    {"complex<bf16>", 4},
    {"complex<f32>", 8},
    {"complex<f64>", 16},
}};

std::string_view getName(TenonDtype dtype) { return kDtypes.at(dtype).name; }
int64_t getByteSize(TenonDtype dtype) { return kDtypes.at(dtype).bytes; }

std::optional<TenonDtype> parseDtype(std::string_view name) {
  const auto *found = std::ranges::find(kDtypes, name, &DtypeInfo::name);
  if (found == kDtypes.end())
    return std::nullopt;
  return TenonDtype(found - kDtypes.begin());
}

std::span<const int64_t> getSizes(const TenonValue &value) {
  return {value.sizes,
          size_t(std::clamp<int32_t>(value.rank, 0, TenonMaxRank))};
}

int64_t getSpanBytes(const TenonValue &tensor) {
  int64_t last = 0;
  for (int32_t dim = 0; dim < tensor.rank; ++dim) {
    if (tensor.sizes[dim] == 0)
      return 0;
    last += (tensor.sizes[dim] - 1) * tensor.strides[dim];
  }
  return (last + 1) * getByteSize(tensor.dtype);
}

bool hasStrides(const TenonValue &value, const int64_t *strides) {
  bool same = true;
  for (int32_t dim = 0; dim < value.rank; ++dim) {
    if (value.sizes[dim] == 0)
      return true;
    same = same && (value.sizes[dim] == 1 || strides[dim] == kDynamic ||
                    strides[dim] == value.strides[dim]);
  }
  return same;
}

int64_t getDenseStrides(std::span<const int64_t> order, const TenonValue &value,
                        int64_t *strides) {
  int64_t count = 1;
  for (int64_t dim : std::views::reverse(order)) {
    strides[dim] = count;
    if (__builtin_mul_overflow(count, value.sizes[dim], &count))
      count = INT64_MAX / 32;
  }
  return std::min(count, INT64_MAX / 32);
}

TenonValue makeRowMajor(TenonDtype dtype, std::span<const int64_t> sizes,
                        void *data) {
  TenonValue tensor{
      dtype, int32_t(std::min<size_t>(sizes.size(), TenonMaxRank)), {data}};
  std::copy_n(sizes.begin(), tensor.rank, tensor.sizes);
  std::array<int64_t, TenonMaxRank> order;
  std::iota(order.begin(), order.end(), 0);
  getDenseStrides(std::span(order).first(tensor.rank), tensor, tensor.strides);
  return tensor;
}

/// The dimensions from `whole` on are one run of `bytes` in both tensors.
static void copyRuns(const TenonValue &from, const TenonValue &to,
                     int32_t whole, int64_t bytes, int32_t dim,
                     const char *source, char *target) {
  if (dim == whole) {
    std::memcpy(target, source, bytes);
    return;
  }
  int64_t size = getByteSize(from.dtype);
  for (int64_t index = 0; index < from.sizes[dim]; ++index)
    copyRuns(from, to, whole, bytes, dim + 1,
             source + index * from.strides[dim] * size,
             target + index * to.strides[dim] * size);
}

void copyElements(const TenonValue &from, const TenonValue &to) {
  int32_t whole = from.rank;
  int64_t run = 1;
  while (whole > 0 &&
         (from.sizes[whole - 1] == 1 ||
          (from.strides[whole - 1] == run && to.strides[whole - 1] == run)))
    run *= from.sizes[--whole];
  if (run > 0)
    copyRuns(from, to, whole, run * getByteSize(from.dtype), 0,
             static_cast<char *>(from.data), static_cast<char *>(to.data));
}

void encodeNumber(TenonDtype dtype, const TenonValue &value,
                  std::vector<int64_t> &words) {
  if (dtype <= TenonInt64)
    return words.push_back(value.dtype == TenonBool ? value.integer != 0
                                                    : value.integer);
  words.push_back(std::bit_cast<int64_t>(
      value.dtype <= TenonInt64 ? double(value.integer) : value.parts[0]));
  if (isComplex(dtype))
    words.push_back(
        std::bit_cast<int64_t>(isComplex(value.dtype) ? value.parts[1] : 0));
}

} // namespace tenon::runtime
