#ifndef TENON_COMPILER_SOURCE_H
#define TENON_COMPILER_SOURCE_H

#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace tenon {

/// How deep brackets of any kind may nest in a .mlir file.
inline constexpr unsigned kMaxNesting = 256;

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

} // namespace tenon

#endif // TENON_COMPILER_SOURCE_H
