#ifndef TENON_LIB_STANDALONE_LINK_H
#define TENON_LIB_STANDALONE_LINK_H

#include "Names.h"
#include "Variants.h"

namespace tenon::standalone {

/// The bytes of a shared library with `variants` and the runtime.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
link(const Variants &variants, llvm::StringRef triple, llvm::StringRef fileName,
     const Names &names);

llvm::Error writeBytes(llvm::StringRef path, llvm::StringRef bytes);

} // namespace tenon::standalone

#endif // TENON_LIB_STANDALONE_LINK_H
