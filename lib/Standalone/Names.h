#ifndef TENON_LIB_STANDALONE_NAMES_H
#define TENON_LIB_STANDALONE_NAMES_H

#include "tenon/Runtime/Signature.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringSet.h"

namespace tenon::standalone {

/// The prefix that a library gets by default: "my_model" for the stem
/// "out/libmy-model".
std::string getDefaultPrefix(llvm::StringRef stem);
bool isIdentifier(llvm::StringRef text);

/// The C names of a library, all of which start with its prefix.
class Names {
public:
  Names(llvm::StringRef prefix, llvm::ArrayRef<runtime::Signature> signatures);

  /// `text` as an identifier, with underscores after it until it is unique.
  std::string claim(llvm::StringRef text);

  std::string prefix;
  /// In the order of the signatures.
  llvm::SmallVector<std::string> functions;
  std::string call, free, signature, errorCode, trim, unload, useGpuResources;

private:
  llvm::StringSet<> taken;
};

} // namespace tenon::standalone

#endif // TENON_LIB_STANDALONE_NAMES_H
