// The files that go into each library and header.

#ifndef TENON_LIB_STANDALONE_EMBEDDED_H
#define TENON_LIB_STANDALONE_EMBEDDED_H

#include "llvm/ADT/StringRef.h"

namespace tenon::standalone {

/// The runtime with `Model.cpp`, as one object file. It is empty if the build
/// had no compiler for `triple`.
llvm::StringRef getRuntimeObject(llvm::StringRef triple);
/// The program of `Runner.cpp`, or likewise nothing.
llvm::StringRef getAArch64Runner();
/// The text of the runtime's C headers.
std::string getTypeHeaders();

} // namespace tenon::standalone

#endif // TENON_LIB_STANDALONE_EMBEDDED_H
