// A compiled function: checks a call against its signature, and makes it.

#ifndef TENON_RUNTIME_FUNCTION_H
#define TENON_RUNTIME_FUNCTION_H

#include "tenon/Runtime/ABI.h"
#include "tenon/Runtime/Layout.h"
#include "tenon/Runtime/Memory.h"

#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::runtime {

namespace cuda {
class Program;
class Staging;
} // namespace cuda

struct Parameter {
  TenonDtype dtype = TenonFloat32;
  bool isNumber = false;
  std::vector<int64_t> shape;
  /// The strides that it must have, or else the order of its dimensions in
  /// dense memory. A dense argument that comes in another layout is copied.
  std::vector<int64_t> strides, dimOrder;
  bool isMutated = false;
  Residence residence = Residence::Host;
};

/// "a tensor<?x3xf32>".
std::string describe(const Parameter &parameter);

struct Signature {
  std::string name;
  /// "model.py:12: ", or nothing.
  std::string sourceLine;
  std::vector<Parameter> arguments, results;
  /// What `FrozenState` holds, if the function hoists anything.
  std::optional<int64_t> frozenBytes;
  /// For each result that is written to an argument: its place among all that
  /// the function's type has, and the argument's.
  std::vector<std::pair<int64_t, int64_t>> writes;
};

/// Makes the calls of functions that another runtime runs, once they are
/// checked.
class Delegate {
public:
  Delegate() = default;
  Delegate(const Delegate &) = delete;
  Delegate &operator=(const Delegate &) = delete;
  virtual ~Delegate() = default;

  /// `state` is the delegate's own for one set of frozen arguments.
  virtual std::optional<std::string> call(const Signature &signature,
                                          std::span<const TenonValue> arguments,
                                          std::span<TenonValue> results,
                                          std::shared_ptr<void> &state,
                                          const TenonStream *stream) = 0;
};

/// What a function has computed from one set of frozen arguments. The first
/// call with it fills it.
class FrozenState {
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
      : signature(std::move(signature)), entry(entry), program(program) {}

  Function(Signature signature, Delegate &delegate)
      : signature(std::move(signature)), delegate(&delegate) {}

  const Signature &getSignature() const { return signature; }

  /// Returns an error message, or else fills `results`, whose tensors the
  /// caller must `release`. With no `state`, frozen arguments are read anew.
  /// With a `stream`, the tensors that the program places on a GPU are passed
  /// in its memory. With none, all are in the host's.
  [[nodiscard]] std::optional<std::string>
  call(std::span<const TenonValue> arguments, std::span<TenonValue> results,
       FrozenState *state = nullptr, const TenonStream *stream = nullptr) const;

private:
  std::string complain(const std::string &cause) const;
  std::optional<std::string> check(std::span<const TenonValue> arguments,
                                   size_t resultCount) const;
  std::optional<std::string> run(std::vector<int64_t> &arguments,
                                 std::span<TenonValue> results,
                                 cuda::Staging *gpu) const;
  std::optional<std::string> runWithState(std::vector<int64_t> &arguments,
                                          std::span<TenonValue> results,
                                          FrozenState &state, int64_t bytes,
                                          cuda::Staging *gpu) const;

  Signature signature;
  EntryPoint entry = nullptr;
  cuda::Program *program = nullptr;
  Delegate *delegate = nullptr;
};

} // namespace tenon::runtime

#endif // TENON_RUNTIME_FUNCTION_H
