#ifndef TENON_SUPPORT_NARROWATTENTION_H
#define TENON_SUPPORT_NARROWATTENTION_H

#include "mlir/IR/Types.h"

namespace tenon {

/// Whether attention on such operands fits the registers of a schedule for
/// tensor cores. A size that is missing is dynamic.
inline bool isNarrowAttention(mlir::Type element,
                              std::optional<int64_t> features,
                              std::optional<int64_t> values) {
  auto fits = [](std::optional<int64_t> size) {
    return size && *size > 0 && *size <= 128 && *size % 16 == 0;
  };
  return (element.isF16() || element.isBF16()) && fits(features) &&
         fits(values);
}

} // namespace tenon

#endif // TENON_SUPPORT_NARROWATTENTION_H
