#include "tenon/Standalone/Library.h"

#include "tenon/Runtime/Manifest.h"
#include "tenon/Runtime/Model.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/FileSystem.h"

#include <dlfcn.h>

using namespace llvm;

namespace tenon::standalone {

namespace {
struct Loaded : runtime::Delegate {
  explicit Loaded(const runtime::Model &model) : model(model) {}

  std::optional<std::string> call(const runtime::Signature &signature,
                                  std::span<const TenonValue> arguments,
                                  std::span<TenonValue> results,
                                  std::shared_ptr<void> &,
                                  const TenonStream *stream) override {
    if (const char *error = model.call(signature.name.c_str(), arguments.data(),
                                       arguments.size(), results.data(),
                                       results.size(), stream))
      return error;
    for (const TenonValue &result : results)
      if (result.rank != TenonNumberRank)
        runtime::setReleaser(result.data, model.free);
    return std::nullopt;
  }

  const runtime::Model &model;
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

static Expected<const runtime::Model &> loadModel(StringRef path) {
  auto file = sys::fs::openNativeFileForRead(path);
  if (!file)
    return file.takeError();
  auto fail = [&](const Twine &cause) {
    (void)sys::fs::closeFile(*file);
    return createStringError(cause);
  };
  // The loader would answer a known path with the old code of a library that
  // has been written anew. This name stays unique, as the file stays open.
  std::string name = "/proc/self/fd/" + std::to_string(*file);
  auto bytes = MemoryBuffer::getFile(name, false, false);
  std::optional<int64_t> abi = bytes ? readAbi(**bytes) : std::nullopt;
  if (!abi)
    return fail("it is no library of Tenon's, or is cut short");
  if (*abi != runtime::kModelAbi)
    return fail("it has version " + Twine(*abi) +
                " of the ABI, and this Tenon opens version " +
                Twine(runtime::kModelAbi));
  void *library = dlopen(name.c_str(), RTLD_NOW);
  if (!library)
    return fail(dlerror());
  const auto &model = *static_cast<const runtime::Model *>(
      dlsym(library, runtime::kModelSymbol));
  if (const char *refusal = model.check())
    return createStringError(Twine(refusal));
  return model;
}

Expected<std::unique_ptr<runtime::Delegate>>
openLibrary(StringRef path, std::vector<runtime::Signature> &functions) {
  // The file that is read must be a plain one, whose end comes.
  if (sys::fs::exists(path) && !sys::fs::is_regular_file(path))
    return createFileError(path, createStringError("it is no plain file"));
  Expected<const runtime::Model &> model = loadModel(path);
  if (!model)
    return createFileError(path, model.takeError());
  const runtime::ModelContents &contents = *model->contents;
  functions =
      runtime::Manifest::decode({contents.manifest, contents.manifestSize})
          ->functions;
  return std::make_unique<Loaded>(*model);
}

} // namespace tenon::standalone
