// MLIR keeps any attribute that an op does not declare, and its generic syntax
// drops any such property. Either may be a misspelled one that was meant to
// count. They are no errors, since files of earlier releases may have them.

#include "Tokens.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "tenon/Compiler/Source.h"
#include "tenon/Dialect/Dialect.h"

using namespace mlir;

namespace tenon {

static void warnUnlessKnown(Location loc, OperationName op, StringRef name) {
  SmallVector<StringRef> known;
  for (StringAttr attribute : op.getAttributeNames())
    known.push_back(attribute);
  // A name with a dot belongs to a dialect, which verifies it.
  if (name.contains('.') || llvm::is_contained(known, name))
    return;
  llvm::erase(known, "operandSegmentSizes");
  emitWarning(loc) << "'" << op << "' op has no attribute '" << name
                   << "', and ignores it; it has "
                   << (known.empty() ? "none" : llvm::join(known, ", "));
}

/// Finds each `name` in `"tenon.op"(...) <{name = ..., ...}>`.
static void checkProperties(MLIRContext *context,
                            llvm::MemoryBufferRef source) {
  Tokens tokens(source.getBuffer());
  const char *counted = source.getBufferStart();
  unsigned line = 1;
  for (StringRef token = tokens.next(); !token.empty(); token = tokens.next()) {
    if (!token.starts_with("\"tenon."))
      continue;
    auto op = RegisteredOperationName::lookup(token.trim('"'), context);
    if (!op || tokens.peek() != "(")
      continue;
    while (token != ")" && !token.empty())
      token = tokens.next();
    if (tokens.peek() != "<")
      continue;
    int depth = 0;
    do {
      StringRef previous = std::exchange(token, tokens.next());
      if (depth == 2 && (previous == "{" || previous == ",") && token != "}") {
        line += std::count(std::exchange(counted, token.begin()), token.begin(),
                           '\n');
        warnUnlessKnown(
            FileLineColLoc::get(context, source.getBufferIdentifier(), line, 1),
            *op, token.trim('"'));
      }
      if (token.size() == 1)
        depth += int(StringRef("([{<").contains(token)) -
                 int(StringRef(")]}>").contains(token));
    } while (depth > 0 && !token.empty());
  }
}

void warnOfUnknownAttributes(Operation *root, llvm::MemoryBufferRef source) {
  root->walk([](Operation *op) {
    if (isa_and_present<TenonDialect>(op->getDialect()))
      for (NamedAttribute attribute : op->getDiscardableAttrs())
        warnUnlessKnown(op->getLoc(), op->getName(), attribute.getName());
  });
  if (!isBytecode(source))
    checkProperties(root->getContext(), source);
}

} // namespace tenon
