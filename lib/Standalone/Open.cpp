#include "tenon/Standalone/Library.h"

#include "tenon/Compiler/Executable.h"
#include "tenon/Runtime/Manifest.h"
#include "tenon/Runtime/Model.h"
#include "tenon/Target/CPU/Processor.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/FileSystem.h"

#include <dlfcn.h>

using namespace llvm;

namespace tenon::standalone {

/// The last copy unloads the library.
using ModelPointer = std::shared_ptr<const runtime::Model>;

namespace {
struct Loaded : runtime::Delegate {
  explicit Loaded(ModelPointer model) : model(std::move(model)) {}

  std::optional<runtime::Failure> call(const runtime::Signature &signature,
                                       std::span<const TenonValue> arguments,
                                       std::span<TenonValue> results,
                                       std::shared_ptr<void> &,
                                       const TenonStream *stream) override {
    if (model->abi >= 3)
      model->useGpuResources(runtime::getGpuResources());
    if (const char *error = model->call(signature.name.c_str(),
                                        arguments.data(), arguments.size(),
                                        results.data(), results.size(), stream))
      return runtime::Failure(
          model->abi >= 2 ? model->getErrorCode() : TenonValueError, error);
    for (const TenonValue &result : results)
      if (result.rank != TenonNumberRank)
        runtime::setReleaser(
            result.data, [owner = model](void *data) { owner->free(data); });
    return std::nullopt;
  }

  void trim() override {
    if (model->abi >= 2)
      model->trim();
  }

  ModelPointer model;
};
} // namespace

/// From the file alone, since loading runs its code, and crashes if it is cut
/// short.
static std::optional<int64_t> readAbi(MemoryBufferRef bytes) {
  auto file = expectedToOptional(object::ELF64LEObjectFile::create(bytes));
  if (!file)
    return std::nullopt;
  for (object::ELFSymbolRef symbol : file->getDynamicSymbolIterators()) {
    std::optional<uint64_t> address = expectedToOptional(symbol.getAddress());
    if (!address ||
        expectedToOptional(symbol.getName()) != runtime::kModelSymbol)
      continue;
    auto model = expectedToOptional(file->getELFFile().toMappedAddr(*address));
    if (model && *model + sizeof(int64_t) <= bytes.getBuffer().bytes_end())
      return support::endian::read64le(*model);
  }
  return std::nullopt;
}

/// A path to an open file that no earlier call has given. The loader would
/// answer a known path with the old code of a library that was written anew.
static std::string getUniquePath(sys::fs::file_t file) {
  static std::atomic<uint64_t> count = 0;
  std::string path = "/proc/self/fd/";
  for (uint64_t bits = ++count; bits > 0; bits /= 2)
    path += bits % 2 ? "./" : "/";
  return path + std::to_string(file);
}

static Expected<ModelPointer> loadModel(StringRef path) {
  auto file = sys::fs::openNativeFileForRead(path);
  if (!file)
    return file.takeError();
  scope_exit close([&] { (void)sys::fs::closeFile(*file); });
  std::string name = getUniquePath(*file);
  auto bytes = MemoryBuffer::getFile(name, false, false);
  std::optional<int64_t> abi = bytes ? readAbi(**bytes) : std::nullopt;
  if (!abi)
    return createStringError("it is no library of Tenon's, or is cut short");
  if (*abi < 1 || *abi > runtime::kModelAbi)
    return createStringError(
        "it has version " + Twine(*abi) +
        " of the ABI, and this Tenon opens versions 1 to " +
        Twine(runtime::kModelAbi));
  StringRef family = Triple::getArchTypeName(
      cantFail(object::ObjectFile::createELFObjectFile(**bytes))->getArch());
  if (cpu::isForeign(family))
    return createStringError("it is compiled for " + family +
                             ", and cannot run here");
  void *library = dlopen(name.c_str(), RTLD_NOW);
  if (!library)
    return createStringError(Twine(dlerror()));
  ModelPointer model(static_cast<const runtime::Model *>(
                         dlsym(library, runtime::kModelSymbol)),
                     [library](const runtime::Model *) { dlclose(library); });
  if (const char *refusal = model->check())
    return createStringError(Twine(refusal));
  return model;
}

Expected<std::unique_ptr<runtime::Delegate>>
openLibrary(StringRef path, std::vector<runtime::Signature> &functions) {
  // The file that is read must be a plain one, whose end comes.
  if (sys::fs::exists(path) && !sys::fs::is_regular_file(path))
    return createFileError(path, createStringError("it is no plain file"));
  Expected<ModelPointer> model = loadModel(path);
  if (!model)
    return createFileError(path, model.takeError());
  const runtime::ModelContents &contents = *(*model)->contents;
  functions = runtime::Manifest::decode(
                  {contents.manifest, contents.manifestSize}, (*model)->abi)
                  ->functions;
  return std::make_unique<Loaded>(std::move(*model));
}

} // namespace tenon::standalone

Expected<std::unique_ptr<tenon::Executable>>
tenon::Executable::open(StringRef path) {
  std::vector<runtime::Signature> signatures;
  auto library = standalone::openLibrary(path, signatures);
  if (!library)
    return library.takeError();
  return std::make_unique<Executable>(
      LoadedModule::of(std::move(*library), std::move(signatures)));
}
