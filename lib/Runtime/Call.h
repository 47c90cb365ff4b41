#ifndef TENON_LIB_RUNTIME_CALL_H
#define TENON_LIB_RUNTIME_CALL_H

#include "tenon/Runtime/Memory.h"

#include <csetjmp>
#include <unordered_map>

namespace tenon::runtime {

/// A stretch of generated code on this thread, which `tenonFail` can leave.
/// That code has no destructors to skip: the frame owns what it allocates.
class Frame {
public:
  Frame();
  Frame(const Frame &) = delete;
  Frame &operator=(const Frame &) = delete;
  ~Frame();

  static Frame &getCurrent();

  /// Returns the message that `body` failed with, or null.
  const char *run(void (*body)(void *), void *argument);
  template <typename Body>
  const char *run(Body body) {
    return run([](void *callable) { (*static_cast<Body *>(callable))(); },
               &body);
  }
  [[noreturn]] void fail(const char *message);

  void *allocate(int64_t bytes);
  /// Takes over a block from elsewhere.
  void *adopt(void *memory);
  void retain(void *memory);
  void free(void *memory);
  /// Hands a block over to the caller.
  void disown(void *memory) { blocks.erase(memory); }

private:
  Frame *outer;
  std::jmp_buf exit;
  const char *volatile error = nullptr;
  /// With the number of references to each.
  std::unordered_map<void *, int64_t> blocks;
};

} // namespace tenon::runtime

#endif // TENON_LIB_RUNTIME_CALL_H
