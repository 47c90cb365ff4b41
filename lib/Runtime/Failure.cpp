#include "tenon/Runtime/Failure.h"

#include <array>

namespace tenon::runtime {

Failure Failure::format(TenonErrorCode code, std::string message,
                        std::string_view detail,
                        std::span<const int64_t> values) {
  if (!detail.empty())
    message += ": ";
  for (int64_t value : values) {
    size_t hole = detail.find("{}");
    if (hole == std::string_view::npos)
      break;
    message.append(detail.substr(0, hole)).append(std::to_string(value));
    detail.remove_prefix(hole + 2);
  }
  return {code, message.append(detail)};
}

std::string encodeCheck(TenonErrorCode code, std::string_view message,
                        std::string_view detail) {
  std::string encoded(1, char(code));
  for (std::string_view text : {message, detail})
    encoded.append(text.substr(0, text.find('\0'))).push_back('\0');
  return encoded;
}

Failure decodeCheck(const char *encoded, std::span<const int64_t> values) {
  std::string message = encoded + 1;
  return Failure::format(TenonErrorCode(encoded[0]), message,
                         encoded + message.size() + 2, values);
}

// A thread-local with a destructor would keep a standalone library loaded for
// as long as the thread lives, so a longer message is cut short.
static thread_local std::array<char, 4096> lastMessage;
static thread_local TenonErrorCode lastCode = TenonOk;

const char *recordOutcome(const std::optional<Failure> &failure) {
  lastCode = failure ? failure->code : TenonOk;
  if (!failure)
    return nullptr;
  lastMessage[failure->copy(lastMessage.data(), lastMessage.size() - 1)] = '\0';
  return lastMessage.data();
}

TenonErrorCode getLastErrorCode() { return lastCode; }

} // namespace tenon::runtime
