// The error that ends a call.

#ifndef TENON_RUNTIME_FAILURE_H
#define TENON_RUNTIME_FAILURE_H

#include "tenon/Runtime/ErrorCode.h"

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace tenon::runtime {

/// A message and its code. It is a string, so a caller may ignore the code.
struct Failure : std::string {
  Failure(TenonErrorCode code, std::string message)
      : std::string(std::move(message)), code(code) {}

  static Failure outOfMemory() { return {TenonMemoryError, "out of memory"}; }
  /// `message`, then `detail` with each "{}" replaced by the next value.
  static Failure format(TenonErrorCode code, std::string message,
                        std::string_view detail,
                        std::span<const int64_t> values);

  TenonErrorCode code;
};

/// The most values that a run-time check reports.
inline constexpr size_t kMaxCheckValues = 2;

/// A run-time check as generated code stores it: one byte with the code, and
/// the message and the detail as C strings.
std::string encodeCheck(TenonErrorCode code, std::string_view message,
                        std::string_view detail);
Failure decodeCheck(const char *encoded, std::span<const int64_t> values);

/// Records the outcome of this thread's call for a C caller. Returns null, or a
/// message that lasts until the next outcome.
const char *recordOutcome(const std::optional<Failure> &failure);
TenonErrorCode getLastErrorCode();

} // namespace tenon::runtime

#endif // TENON_RUNTIME_FAILURE_H
