#ifndef TENON_COMPILER_SOURCE_H
#define TENON_COMPILER_SOURCE_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"

namespace tenon {

/// How deep brackets of any kind may nest in a .mlir file.
inline constexpr unsigned kMaxNesting = 256;
/// How deep an attribute, a type or a location may nest by any means, aliases
/// and the operators of affine maps among them.
inline constexpr unsigned kMaxDepth = 4096;

inline constexpr uint64_t kMaxFileBytes = uint64_t(256) << 30;
/// A pipe tells no size, and is read into memory.
inline constexpr uint64_t kMaxStreamBytes = 512 << 20;

/// A file within those limits, or standard input as "-".
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readFile(llvm::StringRef path);

/// Readies text or bytecode for MLIR's parser, which stumbles on a byte-order
/// mark and recurses without a limit.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
prepareSource(std::unique_ptr<llvm::MemoryBuffer> source);
/// The same for a file, or for standard input as "-".
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readSource(llvm::StringRef path);

/// Fails if `source` is bytecode that nests too deep. It reads all of it, for a
/// caller that cannot use `parseSource`.
llvm::Error checkBytecode(llvm::MemoryBufferRef source,
                          const mlir::DialectRegistry &registry);

/// Parses and verifies a source that is prepared so. On failure it emits
/// diagnostics and returns null.
mlir::OwningOpRef<mlir::ModuleOp> parseSource(const llvm::SourceMgr &sources,
                                              mlir::MLIRContext *context);
/// The same, but the resources in bytecode stay where they are, so those of a
/// mapped file are not read. The context keeps `sources` alive.
mlir::OwningOpRef<mlir::ModuleOp>
parseSource(const std::shared_ptr<llvm::SourceMgr> &sources,
            mlir::MLIRContext *context);

/// Warns of each attribute that a Tenon op does not have. `root` was parsed
/// from `source`.
void warnOfUnknownAttributes(mlir::Operation *root,
                             llvm::MemoryBufferRef source);

} // namespace tenon

#endif // TENON_COMPILER_SOURCE_H
