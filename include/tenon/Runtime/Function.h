// A compiled function: checks a call against its signature, and makes it.

#ifndef TENON_RUNTIME_FUNCTION_H
#define TENON_RUNTIME_FUNCTION_H

#include "tenon/Runtime/Memory.h"
#include "tenon/Runtime/Signature.h"

#include <atomic>
#include <mutex>

namespace tenon::runtime {

namespace cuda {
class Program;
class Staging;
} // namespace cuda

/// Makes the calls of functions that another runtime runs, once they are
/// checked.
class Delegate {
public:
  Delegate() = default;
  Delegate(const Delegate &) = delete;
  Delegate &operator=(const Delegate &) = delete;
  virtual ~Delegate() = default;

  /// `state` is the delegate's own for one set of frozen arguments.
  virtual std::optional<Failure> call(const Signature &signature,
                                      std::span<const TenonValue> arguments,
                                      std::span<TenonValue> results,
                                      std::shared_ptr<void> &state,
                                      const TenonStream *stream) = 0;
  /// Gives back the memory that waits for the next call.
  virtual void trim() {}
};

/// What a function has computed from one set of frozen arguments. The first
/// call with it fills it.
class FrozenState {
public:
  /// Makes the next call fill it again.
  void invalidate();

private:
  friend class Function;
  std::mutex mutex;
  OwnedMemory memory;
  bool isFilled = false;
  std::shared_ptr<void> delegated;
};

class Function {
public:
  /// `program` has the kernels of a function that is compiled for a GPU.
  Function(Signature signature, EntryPoint entry,
           cuda::Program *program = nullptr)
      : described(std::make_shared<DescribedSignature>(std::move(signature))),
        entry(entry), program(program) {}

  Function(Signature signature, Delegate &delegate)
      : described(std::make_shared<DescribedSignature>(std::move(signature))),
        delegate(&delegate) {}

  const Signature &getSignature() const { return described->signature; }
  const TenonSignature &getDescription() const {
    return described->description;
  }

  /// Returns an error, or else fills `results`, whose tensors the caller must
  /// `release`. With no `state`, frozen arguments are read anew. With a
  /// `stream`, the tensors that the program places on a GPU are passed in its
  /// memory. With none, all are in the host's.
  [[nodiscard]] std::optional<Failure>
  call(std::span<const TenonValue> arguments, std::span<TenonValue> results,
       FrozenState *state = nullptr, const TenonStream *stream = nullptr) const;

private:
  std::optional<Failure> run(std::vector<int64_t> &arguments,
                             std::span<TenonValue> results,
                             cuda::Staging *gpu) const;
  std::optional<Failure> runWithState(std::vector<int64_t> &arguments,
                                      std::span<TenonValue> results,
                                      FrozenState &state, int64_t bytes,
                                      cuda::Staging *gpu) const;

  std::shared_ptr<const DescribedSignature> described;
  EntryPoint entry = nullptr;
  /// Whether the last call ran several parallel loops.
  std::shared_ptr<std::atomic<bool>> keepsTeam =
      std::make_shared<std::atomic<bool>>();
  cuda::Program *program = nullptr;
  Delegate *delegate = nullptr;
};

} // namespace tenon::runtime

#endif // TENON_RUNTIME_FUNCTION_H
