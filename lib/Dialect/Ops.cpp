// The generated part of the ops, and what all of them share.

#include "tenon/Dialect/Ops.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/OpImplementation.h"

using namespace mlir;

/// `A` or `(A)`.
static ParseResult parseInputType(OpAsmParser &parser, Type &input) {
  bool hasParentheses = succeeded(parser.parseOptionalLParen());
  return failure(parser.parseType(input) ||
                 (hasParentheses && parser.parseRParen()));
}

static void printInputType(OpAsmPrinter &printer, Operation *, Type input) {
  printer << input;
}

/// `A -> B` or `(A) -> B`, or just `A` where the two are one type.
static ParseResult parseUnaryTypes(OpAsmParser &parser, Type &input,
                                   Type &result) {
  if (parseInputType(parser, input))
    return failure();
  SmallVector<Type, 1> results;
  if (parser.parseOptionalArrowTypeList(results))
    return failure();
  if (results.size() > 1)
    return parser.emitError(parser.getNameLoc(), "has one result");
  result = results.empty() ? input : results.front();
  return success();
}

static void printUnaryTypes(OpAsmPrinter &printer, Operation *, Type input,
                            Type result) {
  printer << input << " -> " << result;
}

/// A unary elementwise op prints as the rest of its family does.
static ParseResult parseElementwiseTypes(OpAsmParser &parser, Type &input,
                                         Type &result) {
  return parseUnaryTypes(parser, input, result);
}

static void printElementwiseTypes(OpAsmPrinter &printer, Operation *,
                                  Type input, Type result) {
  printer << '(' << input << ") -> " << result;
}

#include "tenon/Dialect/Interfaces.cpp.inc"

#define GET_OP_CLASSES
#include "tenon/Dialect/Ops.cpp.inc"

void tenon::TenonDialect::registerOperations() {
  addOperations<
#define GET_OP_LIST
#include "tenon/Dialect/Ops.cpp.inc"
      >();
}

/// Besides the ops that say so, any op can raise on a size that is known only
/// at run time, and some on a number.
Speculation::Speculatability tenon::getSpeculatability(Operation *op) {
  bool safe = !op->hasTrait<MayRaise>() &&
              llvm::all_of(op->getOperandTypes(), [](Type type) {
                auto tensor = dyn_cast<RankedTensorType>(type);
                return tensor && tensor.hasStaticShape();
              });
  return safe ? Speculation::Speculatable : Speculation::NotSpeculatable;
}
