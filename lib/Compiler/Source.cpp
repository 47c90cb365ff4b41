#include "tenon/Compiler/Source.h"

#include "Nesting.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/BuryPointer.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;

namespace tenon {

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
  bool hasMark = text.consume_front("\xEF\xBB\xBF");
  if (Error error = checkNesting(text, name))
    return error;
  return hasMark ? MemoryBuffer::getMemBufferCopy(text, name)
                 : std::move(source);
}

/// IR that nests too deep is leaked, since destroying it would recurse too.
static Error checkRead(std::unique_ptr<mlir::Block> &block, StringRef name) {
  Error error = checkNesting(*block, name);
  if (error)
    BuryPointer(std::move(block));
  return error;
}

Error checkBytecode(MemoryBufferRef source,
                    const mlir::DialectRegistry &registry) {
  if (!mlir::isBytecode(source))
    return Error::success();
  mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
  context.allowUnregisteredDialects();
  // Other errors are for the caller's own reading to report.
  context.getDiagEngine().registerHandler([](mlir::Diagnostic &) {});
  auto block = std::make_unique<mlir::Block>();
  (void)mlir::readBytecodeFile(source, block.get(),
                               {&context, /*verifyAfterParse=*/false});
  return checkRead(block, source.getBufferIdentifier());
}

/// `given` is `sources`, or a shared pointer to it.
static mlir::OwningOpRef<mlir::ModuleOp>
parseAndVerify(const auto &given, const SourceMgr &sources,
               mlir::MLIRContext *context) {
  MemoryBufferRef source = *sources.getMemoryBuffer(sources.getMainFileID());
  auto block = std::make_unique<mlir::Block>();
  mlir::LocationAttr file;
  if (failed(mlir::parseSourceFile(
          given, block.get(), {context, /*verifyAfterParse=*/false}, &file)))
    return nullptr;
  if (Error error = mlir::isBytecode(source)
                        ? checkRead(block, source.getBufferIdentifier())
                        : Error::success())
    return emitError(mlir::UnknownLoc::get(context),
                     toString(std::move(error))),
           nullptr;
  auto module =
      mlir::detail::constructContainerOpForParserIfNecessary<mlir::ModuleOp>(
          block.get(), context, file);
  if (!module || failed(mlir::verify(*module)))
    return nullptr;
  warnOfUnknownAttributes(*module, source);
  return module;
}

mlir::OwningOpRef<mlir::ModuleOp> parseSource(const SourceMgr &sources,
                                              mlir::MLIRContext *context) {
  return parseAndVerify(sources, sources, context);
}

mlir::OwningOpRef<mlir::ModuleOp>
parseSource(const std::shared_ptr<SourceMgr> &sources,
            mlir::MLIRContext *context) {
  return parseAndVerify(sources, *sources, context);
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
