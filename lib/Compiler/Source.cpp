#include "tenon/Compiler/Source.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;

namespace tenon {

/// The offset at which brackets first nest too deep, if they do.
static std::optional<size_t> findDeepNesting(StringRef text) {
  unsigned depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') {
      for (++at; at < text.size() && text[at] != '"' && text[at] != '\n'; ++at)
        at += text[at] == '\\';
    } else if (text.substr(at).starts_with("//")) {
      at = std::min(text.find_first_of("\r\n", at), text.size());
    } else if (text.substr(at).starts_with("->") ||
               text.substr(at).starts_with("<=") ||
               text.substr(at).starts_with(">=")) {
      ++at;
    } else if (StringRef("([{<").contains(text[at])) {
      if (++depth > kMaxNesting)
        return at;
    } else if (StringRef(")]}>").contains(text[at])) {
      depth -= depth > 0;
    }
  }
  return std::nullopt;
}

Expected<std::unique_ptr<MemoryBuffer>>
prepareSource(std::unique_ptr<MemoryBuffer> source) {
  StringRef text = source->getBuffer(), name = source->getBufferIdentifier();
  if (mlir::isBytecode(*source)) {
    // The reader wants the buffer as aligned as any resource in it.
    constexpr Align page = Align::Constant<4096>();
    if (isAddrAligned(page, text.data()))
      return source;
    auto aligned =
        WritableMemoryBuffer::getNewUninitMemBuffer(text.size(), name, page);
    if (!aligned)
      return createStringError("there is no memory for " + name);
    llvm::copy(text, aligned->getBufferStart());
    return aligned;
  }
  if (hasUTF16ByteOrderMark({text.data(), text.size()}))
    return createStringError(name + " is UTF-16; save it as UTF-8");
  if (std::optional<size_t> at = findDeepNesting(text))
    return createStringError(
        name + ":" + Twine(text.take_front(*at).count('\n') + 1) +
        ": brackets nest more than " + Twine(kMaxNesting) + " deep");
  if (text.consume_front("\xEF\xBB\xBF"))
    return MemoryBuffer::getMemBufferCopy(text, name);
  return source;
}

static Expected<std::unique_ptr<MemoryBuffer>>
readOpenFile(sys::fs::file_t file, StringRef name) {
  sys::fs::file_status status;
  if (std::error_code error = sys::fs::status(file, status))
    return errorCodeToError(error);
  if (status.getSize() > kMaxFileBytes)
    return createStringError("it is larger than " + Twine(kMaxFileBytes >> 30) +
                             " GiB");
  if (is_regular_file(status) && file != sys::fs::getStdinHandle())
    return errorOrToExpected(
        MemoryBuffer::getOpenFile(file, name, status.getSize()));

  // Pages that are never touched cost nothing.
  auto room = WritableMemoryBuffer::getNewUninitMemBuffer(
      std::max(kMaxStreamBytes, status.getSize()) + 1);
  if (!room)
    return createStringError("there is no memory to read it");
  for (size_t size = 0; size < room->getBufferSize();) {
    Expected<size_t> count =
        sys::fs::readNativeFile(file, room->getBuffer().drop_front(size));
    if (!count)
      return count.takeError();
    if (*count == 0)
      return MemoryBuffer::getMemBufferCopy({room->getBufferStart(), size},
                                            name);
    size += *count;
  }
  return createStringError("it is a stream of more than " +
                           Twine(kMaxStreamBytes >> 20) +
                           " MiB; pass a file instead");
}

Expected<std::unique_ptr<MemoryBuffer>> readFile(StringRef path) {
  if (path == "-")
    return readOpenFile(sys::fs::getStdinHandle(), "<stdin>");
  Expected<sys::fs::file_t> file = sys::fs::openNativeFileForRead(path);
  if (!file)
    return file.takeError();
  scope_exit close([&] { (void)sys::fs::closeFile(*file); });
  return readOpenFile(*file, path);
}

Expected<std::unique_ptr<MemoryBuffer>> readSource(StringRef path) {
  auto file = readFile(path);
  if (!file)
    return createFileError(path, file.takeError());
  return prepareSource(std::move(*file));
}

} // namespace tenon
