// Machine code on disk, from one process to the next.
//
// An entry is one file, which appears by a rename: a digest of its key and of
// the rest, and then the manifest and each object, after their lengths.

#include "Dump.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "tenon/Compiler/Artifact.h"
#include "tenon/Target/CPU/Machine.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/HashingOutputBackend.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/xxhash.h"

#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" const ElfW(Ehdr) __ehdr_start;

using namespace llvm;

namespace tenon {

static constexpr uint64_t kDefaultMegabytes = 1024;
/// The cache is pruned about once for each such share of it that is written.
static constexpr uint64_t kPrunesPerTurnover = 16;

/// The notes of this library as it is loaded, among them the linker's build ID.
static std::string getBuildNotes() {
  const auto *base = reinterpret_cast<const char *>(&__ehdr_start);
  std::string notes;
  for (const auto &segment : ArrayRef(
           reinterpret_cast<const ElfW(Phdr) *>(base + __ehdr_start.e_phoff),
           __ehdr_start.e_phnum))
    if (segment.p_type == PT_NOTE)
      notes.append(base + segment.p_vaddr, segment.p_memsz);
  return notes;
}

static std::string getKey(mlir::ModuleOp source,
                          const CompileOptions &options) {
  vfs::HashingStream<BLAKE3> out;
  for (const std::string &part :
       {getBuildNotes(), cpu::describeHost(), options.encode()})
    out << part.size() << ':' << part;
  out << runtime::usesGuardPages();
  // These say where libdevice is.
  for (const char *variable : {"CUDA_HOME", "CUDA_PATH"})
    out << StringRef(std::getenv(variable)) << '\0';
  (void)mlir::writeBytecodeToFile(source, out);
  return toHex(out.final(), /*LowerCase=*/true);
}

static std::string getDigest(StringRef key, StringRef contents) {
  BLAKE3 hash;
  hash.update(key);
  hash.update(contents);
  return toStringRef(hash.final()).str();
}

/// Entries are code that this process runs, so no other user may write them.
static std::optional<std::string> openFolder() {
  SmallString<128> path(StringRef(std::getenv("TENON_CACHE_DIR")));
  if (path.empty()) {
    if (!sys::path::cache_directory(path))
      return std::nullopt;
    sys::path::append(path, "tenon");
  }
  sys::path::append(path, "user-" + Twine(geteuid()));
  sys::fs::file_status status;
  if (sys::fs::create_directories(path, true, sys::fs::owner_all) ||
      sys::fs::status(path, status, /*Follow=*/false) ||
      !sys::fs::is_directory(status) || status.getUser() != geteuid() ||
      (status.permissions() & (sys::fs::group_all | sys::fs::others_all)))
    return std::nullopt;
  return path.str().str();
}

static std::optional<Artifact> read(const std::string &path, StringRef key) {
  // It is read and not mapped, since its owner may cut it short meanwhile.
  auto file = MemoryBuffer::getFile(path, false, false, /*IsVolatile=*/true);
  if (!file)
    return std::nullopt;
  StringRef all = (*file)->getBuffer(), rest = all.substr(LLVM_BLAKE3_OUT_LEN);
  if (rest.empty() || !all.starts_with(getDigest(key, rest)))
    return std::nullopt;
  auto next = [&] {
    uint64_t length = support::endian::read64le(rest.data());
    StringRef part = rest.substr(sizeof length, length);
    rest = rest.substr(sizeof length + length);
    return part;
  };
  std::optional<runtime::Manifest> manifest = runtime::Manifest::decode(next());
  if (!manifest)
    return std::nullopt;
  Artifact artifact{std::move(*manifest)};
  while (rest.size() >= sizeof(uint64_t))
    artifact.objects.push_back(MemoryBuffer::getMemBufferCopy(next()));
  // Pruning goes by the time of the last use, which few file systems keep.
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return artifact;
}

static void write(const std::string &path, StringRef key,
                  const Artifact &artifact, uint64_t capacity) {
  uint64_t size = 0;
  for (const auto &object : artifact.objects)
    size += object->getBufferSize();
  if (size > capacity / 2)
    return;
  std::string contents;
  raw_string_ostream parts(contents);
  auto add = [&](StringRef part) {
    support::endian::write<uint64_t>(parts, part.size(), endianness::little);
    parts << part;
  };
  add(artifact.manifest.encode());
  for (const auto &object : artifact.objects)
    add(object->getBuffer());

  // What a killed writer leaves has a name that is pruned like an entry's.
  Expected<sys::fs::TempFile> file = sys::fs::TempFile::create(
      path + ".%%%%%%%%", sys::fs::owner_read | sys::fs::owner_write);
  if (!file)
    return consumeError(file.takeError());
  raw_fd_ostream out(file->FD, /*shouldClose=*/false, /*unbuffered=*/true);
  out << getDigest(key, contents) << contents;
  consumeError(out.has_error() ? file->discard() : file->keep(path));
  out.clear_error();

  if (xxh3_64bits(key) % capacity < contents.size() * kPrunesPerTurnover)
    pruneCache(sys::path::parent_path(path),
               {.Interval = std::chrono::seconds(0),
                .Expiration = std::chrono::seconds(0),
                .MaxSizeBytes = capacity});
}

mlir::FailureOr<Artifact>
Artifact::compileWithCache(mlir::ModuleOp source, const Target &target,
                           const CompileOptions &options) {
  uint32_t megabytes = kDefaultMegabytes;
  if (StringRef given = std::getenv("TENON_CACHE_MB");
      !given.empty() && given.getAsInteger(10, megabytes))
    return report(source, createStringError("TENON_CACHE_MB is '" + given +
                                            "', and not a whole number"));
  // Remarks and dumps come from the passes as they run.
  std::optional<std::string> folder =
      megabytes == 0 || options.explain || !getDumpFolder(options).empty()
          ? std::nullopt
          : openFolder();
  if (!folder)
    return compile(source, target, options);
  // LLVM prunes only the files with this prefix.
  std::string key = getKey(source, options),
              path = *folder + "/llvmcache-" + key;
  if (std::optional<Artifact> found = read(path, key))
    return std::move(*found);
  mlir::FailureOr<Artifact> artifact = compile(source, target, options);
  if (succeeded(artifact))
    write(path, key, *artifact, uint64_t(megabytes) << 20);
  return artifact;
}

} // namespace tenon
