#include "tenon/Dialect/TensorBuilder.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tenon {

TensorBuilder::TensorBuilder(Operation *op, Listener *listener)
    : ImplicitLocOpBuilder(getOriginLoc(op), op, listener),
      lastOld(op->getPrevNode()) {}

Value TensorBuilder::cast(Value value, Type dtype) {
  auto type = RankedTensorType::get(getShapeOf(value.getType()), dtype);
  return value.getType() == type ? value : createOrFold<CastOp>(type, value);
}

Value TensorBuilder::argument(Value number, Type dtype) {
  return createOrFold<FullOp>(RankedTensorType::get({}, dtype), number,
                              ValueRange(), ArrayRef<int64_t>(), DeviceAttr());
}

Value TensorBuilder::widen(Value value) {
  return cast(value, getComputeDtype(getDtype(value)));
}

void TensorBuilder::replace(RewriterBase &rewriter, Operation *op,
                            Value value) {
  RankedTensorType type = getTensorType(op->getResult(0));
  value = cast(value, type.getElementType());
  // Unlike tensor.cast, tenon.cast checks the sizes that it makes static.
  if (value.getType() != type)
    value = CastOp::create(*this, type, value);
  // The parts lie just before the op. A 0-d one may be on the CPU.
  Attribute device = op->getDiscardableAttr(kDeviceAttr);
  for (Operation *part = op->getPrevNode(); device && part != lastOld;
       part = part->getPrevNode())
    if (isa<DeviceRuleOp>(part) &&
        (part->getResult(0) == value ||
         getTier(part->getResult(0).getType()) == Tier::Dimensioned))
      part->setDiscardableAttr(kDeviceAttr, device);
  rewriter.replaceOp(op, value);
}

Value TensorBuilder::number(double value) {
  return arith::ConstantOp::create(*this, getF64FloatAttr(value));
}

Value TensorBuilder::integer(int64_t value) {
  return arith::ConstantOp::create(*this, getI64IntegerAttr(value));
}

Value TensorBuilder::integer(OpFoldResult size) {
  if (std::optional<int64_t> known = getConstantIntValue(size))
    return integer(*known);
  return arith::IndexCastOp::create(*this, getI64Type(),
                                    llvm::cast<Value>(size));
}

OpFoldResult TensorBuilder::size(Value tensor, int64_t dim) {
  return tensor::getMixedSize(*this, getLoc(), tensor, dim);
}

SmallVector<OpFoldResult> TensorBuilder::sizes(Value tensor) {
  return tensor::getMixedSizes(*this, getLoc(), tensor);
}

void TensorBuilder::require(Value condition, const Twine &cause) {
  emitCheck(*this, condition, cause);
}

void TensorBuilder::requireEqual(OpFoldResult lhs, OpFoldResult rhs,
                                 const Twine &cause) {
  if (isEqualConstantIntOrValue(lhs, rhs))
    return;
  Value a = getValueOrCreateConstantIndexOp(*this, getLoc(), lhs);
  Value b = getValueOrCreateConstantIndexOp(*this, getLoc(), rhs);
  require(arith::CmpIOp::create(*this, arith::CmpIPredicate::eq, a, b), cause);
}

Value TensorBuilder::expand(Value tensor, ArrayRef<OpFoldResult> sizes) {
  auto [known, dynamic] = decomposeMixedValues(sizes);
  return ExpandOp::create(*this, tensor, dynamic, known);
}

Value TensorBuilder::broadcastTo(Value tensor, Value like) {
  return getTier(tensor.getType()) == Tier::ZeroDim
             ? tensor
             : expand(tensor, sizes(like));
}

Value TensorBuilder::moveTo(Value tensor, Value like) {
  return createOrFold<ToDeviceOp>(tensor, like, Value(), DeviceAttr());
}

Value TensorBuilder::reshape(Value tensor, ArrayRef<OpFoldResult> sizes) {
  auto [known, dynamic] = decomposeMixedValues(sizes);
  return ReshapeOp::create(*this, tensor, dynamic, known);
}

Value TensorBuilder::iota(ArrayRef<OpFoldResult> sizes) {
  auto [known, dynamic] = decomposeMixedValues(sizes);
  return IotaOp::create(*this, RankedTensorType::get(known, getI64Type()),
                        dynamic, known, DeviceAttr());
}

static NameLoc findOrigin(Location loc) {
  auto named = dyn_cast<NameLoc>(loc);
  return named && named.getName().strref().starts_with("tenon.") ? named
                                                                 : NameLoc();
}

Location getOriginLoc(Operation *op) {
  if (findOrigin(op->getLoc()))
    return op->getLoc();
  return NameLoc::get(op->getName().getIdentifier(), op->getLoc());
}

std::string formatSourceLine(Location loc) {
  auto line = loc->findInstanceOf<FileLineColRange>();
  if (!line)
    return "";
  return (line.getFilename().strref() + ":" + Twine(line.getStartLine()) + ": ")
      .str();
}

void emitCheck(ImplicitLocOpBuilder &b, Value condition, const Twine &cause) {
  if (matchPattern(condition, m_One()))
    return;
  NameLoc op = findOrigin(b.getLoc());
  cf::AssertOp::create(b, condition,
                       formatSourceLine(b.getLoc()) +
                           (op ? "'" + op.getName().str() + "' op " : "") +
                           cause.str());
}

} // namespace tenon
