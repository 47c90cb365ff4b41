// The entrance of a standalone library, which has a runtime of its own.

#include "tenon/Runtime/Model.h"

#include "Scratch.h"

#include "tenon/Runtime/CUDA/Program.h"
#include "tenon/Runtime/Manifest.h"

#include <deque>
#include <shared_mutex>
#include <utility>

using namespace tenon::runtime;

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier):
// the compiler and the C++ ABI name these.
extern "C" {
[[gnu::visibility("hidden")]] extern const ModelContents tenon_model_contents;
[[gnu::visibility("hidden"), gnu::weak]] extern const char tenon_cuda_image[],
    tenon_cuda_messages[];
/// Identifies this library to the C library. A C compiler's start files would
/// define it, but the library is linked without them.
[[gnu::visibility("hidden")]] void *__dso_handle =
    static_cast<void *>(&__dso_handle);
void __cxa_finalize(void *library);
}
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)

namespace {
struct Library {
  std::optional<Failure> refusal;
  std::optional<cuda::Program> program;
  std::vector<Function> functions;
  std::deque<FrozenState> states;

  explicit Library(const ModelContents &contents) {
    if (auto missing = findMissingFeature(contents.features))
      refusal.emplace(TenonDeviceError,
                      std::string("the model is compiled for '") +
                          contents.cpu + "', and this processor lacks " +
                          std::string(*missing));
    std::optional<Manifest> manifest =
        Manifest::decode({contents.manifest, contents.manifestSize});
    if (!manifest) {
      refusal.emplace(TenonDeviceError, "the model is damaged");
      return;
    }
    if (tenon_cuda_image) {
      const cuda::Driver &driver = cuda::Driver::getInstalled();
      if (!refusal && !driver.error.empty())
        refusal.emplace(TenonDeviceError, driver.error);
      program.emplace(driver, tenon_cuda_image, tenon_cuda_messages,
                      manifest->gpuIndex, manifest->otherGpus);
    }
    for (Signature &signature : manifest->functions)
      functions.emplace_back(std::move(signature),
                             contents.entries[functions.size()],
                             program ? &*program : nullptr);
    states.resize(functions.size());
  }

  const Function *find(const char *name) const {
    for (const Function &function : functions)
      if (name && function.getSignature().name == name)
        return &function;
    return nullptr;
  }
};

/// Calls share it, and freeing what they use takes it alone.
std::shared_mutex mutex;
std::mutex creating;
Library *library = nullptr;
} // namespace

/// The first that this machine can run, or else the last.
static const ModelContents &chooseContents() {
  const ModelContents *contents = &tenon_model_contents;
  while (contents->next && findMissingFeature(contents->features))
    contents = contents->next;
  return *contents;
}

/// The caller holds `mutex`.
static Library &getLibrary() {
  std::scoped_lock lock(creating);
  return *(library = library ? library : new Library(chooseContents()));
}

static const char *checkLibrary() {
  std::shared_lock lock(mutex);
  return recordOutcome(getLibrary().refusal);
}

/// Runs on `dlclose`, and as the process ends, when another thread may still be
/// in a call.
[[gnu::destructor]] static void closeLibrary() {
  std::unique_lock lock(mutex, std::try_to_lock);
  if (!lock)
    return;
  delete std::exchange(library, nullptr);
  releaseAllScratch();
  trim();
  // Removes the library's handlers of `fork`.
  __cxa_finalize(__dso_handle);
}

#pragma GCC visibility push(default)
extern "C" {

const char *tenonModelCall(const char *name, const TenonValue *arguments,
                           size_t argumentCount, TenonValue *results,
                           size_t resultCount, const TenonStream *stream) {
  std::shared_lock lock(mutex);
  Library &own = getLibrary();
  if (own.refusal)
    return recordOutcome(own.refusal);
  const Function *function = own.find(name);
  if (!function)
    return recordOutcome(
        Failure(TenonArgumentError, std::string("no function is named '") +
                                        (name ? name : "") + "'"));
  return recordOutcome(
      function->call({arguments, argumentCount}, {results, resultCount},
                     &own.states[function - own.functions.data()], stream));
}

const TenonSignature *tenonModelSignature(const char *name) {
  std::shared_lock lock(mutex);
  const Function *function = getLibrary().find(name);
  return function ? &function->getDescription() : nullptr;
}

TenonErrorCode tenonModelErrorCode() { return getLastErrorCode(); }
void tenonModelFree(void *data) { release(data); }
void tenonModelTrim() { trim(); }

void tenonModelUseGpuResources(const TenonGpuResources *resources) {
  useGpuResources(resources);
}

void tenonModelUnload() {
  std::scoped_lock lock(mutex);
  if (library)
    library->states = std::deque<FrozenState>(library->functions.size());
  releaseAllScratch();
  trim();
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern const Model tenon_model{kModelAbi,      &tenon_model_contents,
                               checkLibrary,   tenonModelCall,
                               tenonModelFree, tenonModelErrorCode,
                               tenonModelTrim, tenonModelUseGpuResources};
}
#pragma GCC visibility pop
