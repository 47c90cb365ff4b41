#ifndef TENON_LIB_STANDALONE_LINK_H
#define TENON_LIB_STANDALONE_LINK_H

#include "Names.h"

#include "tenon/Compiler/Artifact.h"

namespace tenon::standalone {

/// The bytes of a shared library with `artifact` and the runtime.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
link(const Artifact &artifact, llvm::StringRef cpu, llvm::StringRef fileName,
     const Names &names);

} // namespace tenon::standalone

#endif // TENON_LIB_STANDALONE_LINK_H
