// What the parser says of an op that the dialect does not have.

#include "mlir/IR/OpImplementation.h"
#include "tenon/Dialect/Dialect.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace tenon {

/// For the ops of PyTorch's that people try first.
static StringRef getSpelling(StringRef name) {
  return StringSwitch<StringRef>(name)
      .Case("relu", "'tenon.maximum' of the tensor and 0")
      .Case("silu", "'tenon.mul' of the tensor and its 'tenon.sigmoid'")
      .Cases({"mm", "bmm", "dot"}, "'tenon.matmul'")
      .Case("linear", "'tenon.addmm', with the weight's 'tenon.permute'")
      .Cases({"transpose", "t"}, "'tenon.permute'")
      .Cases({"view", "flatten", "squeeze", "unsqueeze"}, "'tenon.reshape'")
      .Case("cat", "'tenon.concat'")
      .Cases({"conv1d", "conv2d", "conv3d"}, "'tenon.convolution'")
      .Case("scaled_dot_product_attention", "'tenon.attention'")
      .Case("max", "'tenon.amax' or 'tenon.maximum'")
      .Case("min", "'tenon.amin' or 'tenon.minimum'")
      .Case("embedding", "'tenon.index_select'")
      .Case("to", "'tenon.cast' or 'tenon.to_device'")
      .Default({});
}

/// The op whose name is at most two typing errors from `name`, if there is one.
static StringRef findSimilarOp(OperationName name) {
  StringRef best;
  unsigned fewest = std::min<size_t>(3, name.stripDialect().size());
  for (RegisteredOperationName known :
       name.getContext()->getRegisteredOperations()) {
    if (!isa<TenonDialect>(known.getDialect()))
      continue;
    unsigned edits = known.stripDialect().edit_distance(
        name.stripDialect(), /*AllowReplacements=*/true, fewest);
    if (edits < fewest)
      std::tie(best, fewest) = std::pair(known.getStringRef(), edits);
  }
  return best;
}

static ParseResult rejectUnknownOp(OpAsmParser &parser, OperationState &state) {
  InFlightDiagnostic error =
      parser.emitError(parser.getNameLoc(), "is unknown");
  if (StringRef spelling = getSpelling(state.name.stripDialect());
      !spelling.empty())
    error << "; use " << spelling;
  else if (StringRef similar = findSimilarOp(state.name); !similar.empty())
    error << "; did you mean '" << similar << "'?";
  else
    error << "; print tenon.export(model, inputs) to see what an op of "
             "PyTorch's becomes";
  return error;
}

std::optional<Dialect::ParseOpHook>
TenonDialect::getParseOperationHook(StringRef) const {
  return ParseOpHook(rejectUnknownOp);
}

} // namespace tenon
