// The dialect, the syntax and the builders of its ops, and the verifiers of
// those without a body.

#include "tenon/Dialect/Kernel/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/FunctionImplementation.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tenon::kernel {

static ParseResult
parseReductionLoops(OpAsmParser &parser,
                    SmallVectorImpl<OpAsmParser::UnresolvedOperand> &dynamic,
                    DenseI64ArrayAttr &known) {
  if (succeeded(parser.parseOptionalKeyword("reduction")))
    return parseDynamicIndexList(parser, dynamic, known);
  known = parser.getBuilder().getDenseI64ArrayAttr({});
  return success();
}

static void printReductionLoops(OpAsmPrinter &printer, Operation *op,
                                OperandRange dynamic, ArrayRef<int64_t> known) {
  if (known.empty())
    return;
  printer << " reduction ";
  printDynamicIndexList(printer, op, dynamic, known);
}

template <typename Op>
static LogicalResult verifyStrided(Op op) {
  return success(
      succeeded(verifyListOfOperandsOrIntegers(
          op, "offset", 1, op.getStaticOffset(), op.getDynamicOffset())) &&
      succeeded(verifyListOfOperandsOrIntegers(
          op, "stride", op.getStaticStrides().size(), op.getStaticStrides(),
          op.getDynamicStrides())));
}

template <typename Op>
static LogicalResult verifyCallee(Op op, SymbolTableCollection &symbols) {
  auto callee = symbols.lookupNearestSymbolFrom<FuncOp>(op, op.getCalleeAttr());
  if (!callee)
    return op.emitOpError()
           << "names " << op.getCalleeAttr() << ", which is no kernel.func";
  if (!llvm::equal(callee.getArgumentTypes(), op->getOperandTypes()))
    return op.emitOpError() << "has other operands than " << op.getCalleeAttr()
                            << " takes: " << callee.getFunctionType();
  return success();
}

} // namespace tenon::kernel

#include "tenon/Dialect/Kernel/Dialect.cpp.inc"
#include "tenon/Dialect/Kernel/Enums.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "tenon/Dialect/Kernel/Types.cpp.inc"

#define GET_OP_CLASSES
#include "tenon/Dialect/Kernel/Ops.cpp.inc"

namespace tenon::kernel {

void KernelDialect::initialize() {
  addTypes<ViewType>();
  addOperations<
#define GET_OP_LIST
#include "tenon/Dialect/Kernel/Ops.cpp.inc"
      >();
}

MemRefType getBufferType(Type element) {
  return MemRefType::get(ShapedType::kDynamic, element);
}

bool isBuffer(Type type) {
  auto memref = dyn_cast<MemRefType>(type);
  return memref && memref.getRank() == 1 && memref.isDynamicDim(0) &&
         memref.getLayout().isIdentity() && !memref.getMemorySpace();
}

static bool isInKernel(Operation *op) {
  return op->getParentOfType<RegionOp>() || op->getParentOfType<FuncOp>();
}

void BufferOp::build(OpBuilder &b, OperationState &state, Type element,
                     OpFoldResult count, StringAttr device) {
  auto [known, dynamic] = decomposeMixedValues(count);
  build(b, state, getBufferType(element), dynamic, known, /*frozen=*/false,
        device);
}

OpFoldResult BufferOp::getCount() {
  return getMixedValues(getStaticCount(), getDynamicCount(), getContext())[0];
}

LogicalResult BufferOp::verify() {
  if (failed(verifyListOfOperandsOrIntegers(*this, "count", 1, getStaticCount(),
                                            getDynamicCount())))
    return failure();
  if (getFrozen() && !getDynamicCount().empty())
    return emitOpError("is frozen, so its count must be static");
  if (getFrozen() && isInKernel(*this))
    return emitOpError("is local to a kernel, so it cannot be frozen");
  return success();
}

LogicalResult UploadConstantOp::verify() {
  if (!getSource().getDefiningOp<memref::GetGlobalOp>())
    return emitOpError("must take the result of a memref.get_global");
  return success();
}

void ViewOp::build(OpBuilder &b, OperationState &state, Value buffer,
                   OpFoldResult offset, ArrayRef<OpFoldResult> strides) {
  auto [staticOffset, dynamicOffset] = decomposeMixedValues(offset);
  auto [staticStrides, dynamicStrides] = decomposeMixedValues(strides);
  build(b, state, b.getType<ViewType>(), buffer, dynamicOffset, staticOffset,
        dynamicStrides, staticStrides);
}

void IndexOp::build(OpBuilder &b, OperationState &state, OpFoldResult offset,
                    ArrayRef<OpFoldResult> strides) {
  auto [staticOffset, dynamicOffset] = decomposeMixedValues(offset);
  auto [staticStrides, dynamicStrides] = decomposeMixedValues(strides);
  build(b, state, b.getType<ViewType>(), dynamicOffset, staticOffset,
        dynamicStrides, staticStrides);
}

void YieldOp::build(OpBuilder &, OperationState &) {}

void FuncOp::build(OpBuilder &b, OperationState &state, StringRef name,
                   TypeRange arguments) {
  auto &properties = state.getOrAddProperties<Properties>();
  properties.sym_name = b.getStringAttr(name);
  properties.function_type = TypeAttr::get(b.getFunctionType(arguments, {}));
  state.addRegion()->emplaceBlock().addArguments(
      arguments, SmallVector<Location>(arguments.size(), state.location));
}

ParseResult FuncOp::parse(OpAsmParser &parser, OperationState &state) {
  Builder &b = parser.getBuilder();
  auto &properties = state.getOrAddProperties<Properties>();
  SmallVector<OpAsmParser::Argument> arguments;
  auto has = [&](StringRef keyword) {
    return succeeded(parser.parseOptionalKeyword(keyword));
  };
  if (parser.parseSymbolName(properties.sym_name) ||
      parser.parseArgumentList(arguments, AsmParser::Delimiter::Paren,
                               /*allowType=*/true, /*allowAttrs=*/true) ||
      (has("shared") &&
       parser.parseAttribute(properties.shared, b.getI64Type())))
    return failure();
  if (has("frozen"))
    properties.frozen = b.getUnitAttr();
  if ((has("on") && parser.parseAttribute(properties.device)) ||
      parser.parseOptionalAttrDictWithKeyword(state.attributes))
    return failure();

  auto types = llvm::map_to_vector(
      arguments, [](const OpAsmParser::Argument &each) { return each.type; });
  properties.function_type = TypeAttr::get(b.getFunctionType(types, {}));
  call_interface_impl::addArgAndResultAttrs(b, state, arguments, {},
                                            getArgAttrsAttrName(state.name),
                                            getResAttrsAttrName(state.name));
  Region *body = state.addRegion();
  if (parser.parseRegion(*body, arguments))
    return failure();
  if (body->empty())
    body->emplaceBlock();
  return success();
}

void FuncOp::print(OpAsmPrinter &printer) {
  printer << ' ';
  printer.printSymbolName(getSymName());
  function_interface_impl::printFunctionSignature(
      printer, *this, getArgumentTypes(), /*isVariadic=*/false, {});
  if (getShared() != 0)
    printer << " shared " << getShared();
  if (getFrozen())
    printer << " frozen";
  if (getDevice())
    printer << " on " << getDeviceAttr();
  printer.printOptionalAttrDictWithKeyword(
      (*this)->getDiscardableAttrDictionary().getValue());
  printer << ' ';
  printer.printRegion(getBody(), /*printEntryBlockArgs=*/false);
}

bool FuncOp::isScheduled() { return llvm::none_of(front(), isWork); }

LogicalResult LaunchOp::verify() {
  if (isInKernel(*this))
    return emitOpError("belongs in the host's code; a kernel uses kernel.call");
  return success();
}

LogicalResult CallOp::verify() {
  if (!(*this)->getParentOfType<FuncOp>())
    return emitOpError("belongs in a kernel.func; the host uses kernel.launch");
  return success();
}

} // namespace tenon::kernel
