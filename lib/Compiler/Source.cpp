#include "tenon/Compiler/Source.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/Support/ConvertUTF.h"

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

Expected<std::unique_ptr<MemoryBuffer>> readSource(StringRef path) {
  auto file = MemoryBuffer::getFileOrSTDIN(path);
  if (!file)
    return createFileError(path, file.getError());
  return prepareSource(std::move(*file));
}

} // namespace tenon
