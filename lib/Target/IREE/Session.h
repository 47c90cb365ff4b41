#ifndef TENON_LIB_TARGET_IREE_SESSION_H
#define TENON_LIB_TARGET_IREE_SESSION_H

#include "Tools.h"

#include "tenon/Runtime/Function.h"

namespace tenon::iree {

/// A compiled module with its devices and parameters. It takes and gives
/// tensors as `TenonIreeRuntime` describes them.
class Session {
public:
  using Receiver = llvm::function_ref<void(const TenonValue &)>;

  /// `flags` are those of `iree-run-module`.
  static llvm::Expected<std::shared_ptr<Session>>
  open(Flags flags, const CompileOptions &options);
  Session() = default;
  Session(const Session &) = delete;
  Session &operator=(const Session &) = delete;
  virtual ~Session() = default;

  /// `results` have the dtypes of the results, and their sizes or `kDynamic`.
  virtual llvm::Error call(const std::string &function,
                           llvm::ArrayRef<TenonValue> arguments,
                           llvm::ArrayRef<TenonValue> results,
                           Receiver receive) = 0;
};

} // namespace tenon::iree

#endif // TENON_LIB_TARGET_IREE_SESSION_H
