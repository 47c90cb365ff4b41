#ifndef TENON_LIB_STANDALONE_HEADER_H
#define TENON_LIB_STANDALONE_HEADER_H

#include "tenon/Runtime/Function.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/raw_ostream.h"

namespace tenon::standalone {

/// What a library's names start with: "my_model" for "out/libmy-model.so".
std::string getPrefix(llvm::StringRef path);

/// The C header of a library that exports `PREFIX_call` and `PREFIX_free`.
void printHeader(llvm::raw_ostream &out, llvm::StringRef prefix,
                 llvm::ArrayRef<runtime::Signature> functions);

} // namespace tenon::standalone

#endif // TENON_LIB_STANDALONE_HEADER_H
