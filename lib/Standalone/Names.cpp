#include "Names.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace tenon::standalone {

static std::string toIdentifier(StringRef text) {
  std::string name = text.str();
  std::ranges::replace_if(name, [](char each) { return !isAlnum(each); }, '_');
  return name;
}

bool isIdentifier(StringRef text) {
  return !text.empty() && !isDigit(text.front()) && toIdentifier(text) == text;
}

std::string getDefaultPrefix(StringRef stem) {
  stem = stem.substr(stem.rfind('/') + 1);
  stem.consume_front("lib");
  return (stem.empty() || !isAlpha(stem.front()) ? "model" : "") +
         toIdentifier(stem);
}

/// The order is that in which releases added the names, so none of them moves.
Names::Names(StringRef prefix, ArrayRef<runtime::Signature> signatures)
    : prefix(prefix) {
  auto claimOwn = [&](StringRef name) {
    return claim((prefix + "_" + name).str());
  };
  call = claimOwn("call");
  free = claimOwn("free");
  for (const runtime::Signature &function : signatures)
    functions.push_back(claimOwn(function.name));
  signature = claimOwn("signature");
  errorCode = claimOwn("error_code");
  trim = claimOwn("trim");
  unload = claimOwn("unload");
  useGpuResources = claimOwn("use_gpu_resources");
}

std::string Names::claim(StringRef text) {
  std::string name = toIdentifier(text);
  while (!taken.insert(name).second)
    name += '_';
  return name;
}

} // namespace tenon::standalone
