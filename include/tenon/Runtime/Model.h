// What a standalone library exports, and what the compiler links into it. A
// change to `Model`, `Manifest` or `TenonValue` needs another `kModelAbi`, and
// a loader that still opens the earlier ones.

#ifndef TENON_RUNTIME_MODEL_H
#define TENON_RUNTIME_MODEL_H

#include "tenon/Runtime/ABI.h"
#include "tenon/Runtime/ErrorCode.h"
#include "tenon/Runtime/Value.h"

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace tenon::runtime {

inline constexpr int64_t kModelAbi = 3;
inline constexpr const char *kModelSymbol = "tenon_model";

/// The code for one processor. The compiler writes the first as the global
/// `tenon_model_contents`.
struct ModelContents {
  const char *manifest;
  size_t manifestSize;
  /// In the order of the manifest's functions.
  const EntryPoint *entries;
  /// The processor's name, and the instruction sets that the code may use, each
  /// followed by a space.
  const char *cpu, *features;
  /// What runs if the machine lacks those, or null. Only the library's own
  /// runtime reads it, since an older library ends before it.
  const ModelContents *next;
};

struct Model {
  int64_t abi;
  const ModelContents *contents;
  /// Why the library cannot run here, or null.
  const char *(*check)();
  const char *(*call)(const char *function, const TenonValue *arguments,
                      size_t argumentCount, TenonValue *results,
                      size_t resultCount, const TenonStream *stream);
  void (*free)(void *data);
  /// From version 2 on.
  TenonErrorCode (*getErrorCode)();
  void (*trim)();
  /// From version 3 on.
  void (*useGpuResources)(const TenonGpuResources *resources);
};

inline bool isListed(std::string_view name, std::string_view features) {
  return (" " + std::string(features)).find(" " + std::string(name) + " ") !=
         std::string::npos;
}

/// The first of `features`, by LLVM's names, that this processor or its system
/// lacks. Those that generated code has no use for are passed over.
std::optional<std::string_view> findMissingFeature(std::string_view features);

} // namespace tenon::runtime

#endif // TENON_RUNTIME_MODEL_H
