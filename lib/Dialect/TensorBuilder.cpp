#include "tenon/Dialect/TensorBuilder.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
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
                            ValueRange given) {
  SmallVector<Value> values(given);
  for (auto [value, result] : llvm::zip_equal(values, op->getResults())) {
    RankedTensorType type = getTensorType(result);
    value = cast(value, type.getElementType());
    // Unlike tensor.cast, tenon.cast checks the sizes that it makes static.
    if (value.getType() != type)
      value = CastOp::create(*this, type, value);
  }
  // The parts lie just before the op. A 0-d one may be on the CPU.
  Attribute device = op->getDiscardableAttr(kDeviceAttr);
  if (auto several = dyn_cast_if_present<ArrayAttr>(device))
    device = several[0];
  for (Operation *part = op->getPrevNode(); device && part != lastOld;
       part = part->getPrevNode())
    if (isa<DeviceRuleOp>(part) &&
        (llvm::is_contained(values, part->getResult(0)) ||
         getTier(part->getResult(0).getType()) == Tier::Dimensioned))
      part->setDiscardableAttr(kDeviceAttr, device);
  rewriter.replaceOp(op, values);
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

void TensorBuilder::require(Value condition, const Twine &cause,
                            const CheckDetail &detail) {
  emitCheck(*this, condition, cause, detail);
}

void TensorBuilder::requireEqual(OpFoldResult lhs, OpFoldResult rhs,
                                 const Twine &cause) {
  if (isEqualConstantIntOrValue(lhs, rhs))
    return;
  Value a = getValueOrCreateConstantIndexOp(*this, getLoc(), lhs);
  Value b = getValueOrCreateConstantIndexOp(*this, getLoc(), rhs);
  require(arith::CmpIOp::create(*this, arith::CmpIPredicate::eq, a, b), cause,
          CheckDetail::ofEqualSizes(a, b));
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

NameLoc findOrigin(Location loc) {
  auto named = dyn_cast<NameLoc>(loc);
  auto [dialect, op] = (named ? named.getName().strref() : "").split('.');
  return !op.empty() && llvm::is_contained({"tenon", "arith", "math"}, dialect)
             ? named
             : NameLoc();
}

Location getOriginLoc(Operation *op) {
  if (findOrigin(op->getLoc()))
    return op->getLoc();
  Location line = op->getLoc();
  if (op->getNumResults() > 0)
    line = FusedLoc::get(op->getContext(), line,
                         TypeAttr::get(op->getResult(0).getType()));
  return NameLoc::get(op->getName().getIdentifier(), line);
}

Type getOriginType(NameLoc origin) {
  auto typed = dyn_cast<FusedLocWith<TypeAttr>>(origin.getChildLoc());
  return typed ? typed.getMetadata().getValue() : Type();
}

SmallVector<NameLoc> getOrigins(Location loc) {
  SmallVector<NameLoc> origins;
  loc->walk([&](Location part) {
    NameLoc origin = findOrigin(part);
    if (origin)
      origins.push_back(origin);
    return origin ? WalkResult::skip() : WalkResult::advance();
  });
  return origins;
}

std::string formatSourceLine(Location loc) {
  if (auto line = loc->findInstanceOf<FileLineColRange>())
    return (line.getFilename().strref() + ":" + Twine(line.getStartLine()) +
            ": ")
        .str();
  // A frontend with no lines, such as ONNX's, has a name in their place.
  std::string place;
  loc->walk([&](Location part) {
    auto named = dyn_cast<NameLoc>(part);
    if (!named || findOrigin(part))
      return WalkResult::advance();
    place = named.getName().str() + ": ";
    return WalkResult::interrupt();
  });
  return place;
}

} // namespace tenon
