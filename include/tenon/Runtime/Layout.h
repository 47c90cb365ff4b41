// Dtypes, and how the elements of a `TenonValue` lie in memory.

#ifndef TENON_RUNTIME_LAYOUT_H
#define TENON_RUNTIME_LAYOUT_H

#include "tenon/Runtime/Value.h"

#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace tenon::runtime {

inline constexpr int64_t kDynamic = INT64_MIN;
inline constexpr int64_t kMaxElements = int64_t(1) << 48;

/// As the dialect spells it: "f32".
std::string_view getName(TenonDtype dtype);
std::optional<TenonDtype> parseDtype(std::string_view name);
int64_t getByteSize(TenonDtype dtype);
inline bool isComplex(TenonDtype dtype) { return dtype >= TenonComplex32; }

std::span<const int64_t> getSizes(const TenonValue &value);
/// From the first element to the end of the last.
int64_t getSpanBytes(const TenonValue &tensor);
/// Whether `value` has `strides`, wherever a stride matters.
bool hasStrides(const TenonValue &value, const int64_t *strides);
/// Those of `value`'s sizes in dense memory whose dimensions nest in `order`.
/// Returns the number of elements.
int64_t getDenseStrides(std::span<const int64_t> order, const TenonValue &value,
                        int64_t *strides);
TenonValue makeRowMajor(TenonDtype dtype, std::span<const int64_t> sizes,
                        void *data);
/// Between tensors of one shape.
void copyElements(const TenonValue &from, const TenonValue &to);
/// Appends a number as `dtype`, in one word or for a complex one in two.
void encodeNumber(TenonDtype dtype, const TenonValue &value,
                  std::vector<int64_t> &words);

} // namespace tenon::runtime

#endif // TENON_RUNTIME_LAYOUT_H
