#ifndef TENON_LIB_COMPILER_TOKENS_H
#define TENON_LIB_COMPILER_TOKENS_H

#include "llvm/ADT/StringExtras.h"

namespace tenon {

/// Splits MLIR text into strings, words and punctuation, for the checks that
/// MLIR's parser cannot make. It takes any text, valid or not.
class Tokens {
public:
  explicit Tokens(llvm::StringRef text) : rest(text) {}

  /// The next token, which points into the text. It is empty at the end.
  llvm::StringRef next() {
    for (rest = rest.ltrim(); rest.starts_with("//"); rest = rest.ltrim())
      rest = rest.substr(rest.find_first_of("\r\n"));
    llvm::StringRef token = rest.take_front(measure());
    rest = rest.drop_front(token.size());
    return token;
  }
  llvm::StringRef peek() const { return Tokens(*this).next(); }

private:
  size_t measure() const {
    if (rest.empty())
      return 0;
    if (rest.starts_with("->") || rest.starts_with("<=") ||
        rest.starts_with(">="))
      return 2;
    size_t end = 1;
    if (rest[0] == '"') {
      while (end < rest.size() && rest[end] != '"' && rest[end] != '\n')
        end += rest[end] == '\\' ? 2 : 1;
      return end + 1;
    }
    bool hasSigil = llvm::StringRef("#!%^").contains(rest[0]);
    auto isLetter = [&](char each) {
      return llvm::isAlnum(each) || llvm::StringRef("_$.").contains(each) ||
             (hasSigil && each == '-');
    };
    return hasSigil || isLetter(rest[0]) ? rest.find_if_not(isLetter, 1) : 1;
  }

  llvm::StringRef rest;
};

} // namespace tenon

#endif // TENON_LIB_COMPILER_TOKENS_H
