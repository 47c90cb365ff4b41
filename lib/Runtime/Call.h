#ifndef TENON_LIB_RUNTIME_CALL_H
#define TENON_LIB_RUNTIME_CALL_H

#include "tenon/Runtime/Failure.h"
#include "tenon/Runtime/Memory.h"

#include <csetjmp>
#include <unordered_map>

namespace tenon::runtime {

/// A stretch of generated code on this thread, which a failure can leave.
/// That code has no destructors to skip: the frame owns what it allocates.
class Frame {
public:
  Frame();
  Frame(const Frame &) = delete;
  Frame &operator=(const Frame &) = delete;
  ~Frame();

  static Frame &getCurrent();

  std::optional<Failure> run(void (*body)(void *), void *argument);
  template <typename Body>
  std::optional<Failure> run(Body body) {
    return run([](void *callable) { (*static_cast<Body *>(callable))(); },
               &body);
  }
  /// Ends `run` with the failure that `make` returns. Its temporaries are
  /// destroyed by then, but the caller's locals never are.
  [[noreturn]] void fail(auto make) {
    failure = make();
    std::longjmp(exit, 1);
  }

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
  std::optional<Failure> failure;
  /// With the number of references to each.
  std::unordered_map<void *, int64_t> blocks;
};

} // namespace tenon::runtime

#endif // TENON_LIB_RUNTIME_CALL_H
