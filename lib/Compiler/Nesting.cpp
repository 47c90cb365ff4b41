#include "Nesting.h"

#include "Tokens.h"

#include "tenon/Compiler/Source.h"
#include "llvm/ADT/StringMap.h"

using namespace mlir;

namespace tenon {

/// Each of these adds a level to an affine expression.
static bool isOperator(StringRef token) {
  return token == "+" || token == "-" || token == "*" ||
         token.ends_with("div") || token.ends_with("mod");
}

llvm::Error checkNesting(StringRef text, StringRef name) {
  // The operators so far in the expression at each level of brackets.
  SmallVector<size_t> operators{0};
  size_t operatorCount = 0;
  // The depth of each alias, and of the one that is being defined.
  llvm::StringMap<size_t> aliases;
  StringRef defined;
  size_t deepest = 0;

  Tokens tokens(text);
  for (StringRef token = tokens.next(); !token.empty(); token = tokens.next()) {
    bool isAlias = token[0] == '#' || token[0] == '!',
         isOutermost = operators.size() == 1;
    bool defines = isOutermost && isAlias && tokens.peek() == "=";
    if (defines ||
        (isOutermost && (token == "module" || token == "func.func"))) {
      aliases[defined] = std::exchange(deepest, 0);
      defined = defines ? token : "";
      continue;
    }
    if (token.size() == 1 && StringRef("([{<").contains(token)) {
      operators.push_back(0);
    } else if (token.size() == 1 && StringRef(")]}>").contains(token)) {
      operatorCount -= isOutermost ? 0 : operators.pop_back_val();
    } else if (token == "," || token == "=" || token == ":") {
      operatorCount -= std::exchange(operators.back(), 0);
    } else if (isOperator(token)) {
      ++operators.back();
      ++operatorCount;
    }
    size_t brackets = operators.size() - 1;
    deepest = std::max(deepest, brackets + operatorCount +
                                    (isAlias ? aliases.lookup(token) : 0));
    if (brackets <= kMaxNesting && deepest <= kMaxDepth)
      continue;
    size_t line = text.take_front(token.data() - text.data()).count('\n') + 1;
    bool isBrackets = brackets > kMaxNesting;
    return llvm::createStringError(
        name + ":" + Twine(line) + ": " +
        (isBrackets ? "brackets" : "aliases or operators") +
        " nest more than " + Twine(isBrackets ? kMaxNesting : kMaxDepth) +
        " deep");
  }
  return llvm::Error::success();
}

namespace {
/// Measures attributes and types. Its own recursion ends at the limit.
class DepthMeter {
public:
  /// `room` + 1 stands for any depth above `room`.
  size_t measure(auto element, size_t room = kMaxDepth) {
    if (size_t known = depths.lookup(element.getAsOpaquePointer()))
      return known;
    if (room == 0)
      return 1;
    size_t below = 0;
    auto visit = [&](auto part) {
      if (below < room)
        below = std::max(below, measure(part, room - 1));
    };
    element.walkImmediateSubElements(visit, visit);
    return depths[element.getAsOpaquePointer()] = below + 1;
  }

  bool fits(Block &block, size_t regions = 0) {
    auto isShallow = [&](auto element) {
      return measure(element) <= kMaxDepth;
    };
    auto isShallowValue = [&](Value value) {
      return isShallow(value.getType()) && isShallow(Attribute(value.getLoc()));
    };
    if (regions > kMaxNesting ||
        !llvm::all_of(block.getArguments(), isShallowValue))
      return false;
    for (Operation &op : block) {
      if (!isShallow(Attribute(op.getAttrDictionary())) ||
          !isShallow(Attribute(op.getLoc())) ||
          !llvm::all_of(op.getResultTypes(), isShallow))
        return false;
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          if (!fits(inner, regions + 1))
            return false;
    }
    return true;
  }

private:
  DenseMap<const void *, size_t> depths;
};
} // namespace

llvm::Error checkNesting(Block &block, StringRef name) {
  if (DepthMeter().fits(block))
    return llvm::Error::success();
  return llvm::createStringError(
      name + ": regions nest more than " + Twine(kMaxNesting) +
      " deep, or attributes more than " + Twine(kMaxDepth));
}

} // namespace tenon
