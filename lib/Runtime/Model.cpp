// The entrance of a standalone library, which has a runtime of its own.

#include "tenon/Runtime/Model.h"

#include "tenon/Runtime/CUDA/Program.h"
#include "tenon/Runtime/Manifest.h"

#include <deque>

using namespace tenon::runtime;

// NOLINTBEGIN(readability-identifier-naming): the compiler names these.
extern "C" {
[[gnu::visibility("hidden")]] extern const ModelContents tenon_model_contents;
[[gnu::visibility("hidden"), gnu::weak]] extern const char tenon_cuda_image[],
    tenon_cuda_messages[];
}
// NOLINTEND(readability-identifier-naming)

namespace {
struct Library {
  std::string error;
  std::optional<cuda::Program> program;
  std::vector<Function> functions;
  std::deque<FrozenState> states;

  explicit Library(const ModelContents &contents) {
    if (auto missing = findMissingFeature(contents.features))
      error = std::string("the model is compiled for '") + contents.cpu +
              "', and this processor lacks " + std::string(*missing);
    std::optional<Manifest> manifest =
        Manifest::decode({contents.manifest, contents.manifestSize});
    if (!manifest) {
      error = "the model is damaged";
      return;
    }
    if (tenon_cuda_image) {
      const cuda::Driver &driver = cuda::Driver::getInstalled();
      error = error.empty() ? driver.error : error;
      program.emplace(driver, tenon_cuda_image, tenon_cuda_messages,
                      manifest->gpuIndex);
    }
    for (Signature &signature : manifest->functions)
      functions.emplace_back(std::move(signature),
                             contents.entries[functions.size()],
                             program ? &*program : nullptr);
    states.resize(functions.size());
  }
};
} // namespace

/// Never destroyed, since another thread may call while the process ends.
static Library &getLibrary() {
  static Library &library = *new Library(tenon_model_contents);
  return library;
}

static const char *checkLibrary() {
  const std::string &error = getLibrary().error;
  return error.empty() ? nullptr : error.c_str();
}

#pragma GCC visibility push(default)
extern "C" {

const char *tenonModelCall(const char *name, const TenonValue *arguments,
                           size_t argumentCount, TenonValue *results,
                           size_t resultCount, const TenonStream *stream) {
  if (const char *refusal = checkLibrary())
    return refusal;
  Library &library = getLibrary();
  static thread_local std::optional<std::string> error;
  for (size_t index = 0; index < library.functions.size(); ++index) {
    if (library.functions[index].getSignature().name != name)
      continue;
    error = library.functions[index].call({arguments, argumentCount},
                                          {results, resultCount},
                                          &library.states[index], stream);
    return error ? error->c_str() : nullptr;
  }
  return error.emplace(std::string("no function is named '") + name + "'")
      .c_str();
}

void tenonModelFree(void *data) { release(data); }

// NOLINTNEXTLINE(readability-identifier-naming)
extern const Model tenon_model{kModelAbi, &tenon_model_contents, checkLibrary,
                               tenonModelCall, tenonModelFree};
}
#pragma GCC visibility pop
