// The parts of `kernel.stage`, and the rules that schedules rely on.

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "tenon/Dialect/Kernel/Ops.h"
#include "tenon/Dialect/Ops.h"

using namespace mlir;

namespace tenon::kernel {

SmallVector<OpFoldResult> StageOp::getSizes() {
  SmallVector<OpFoldResult> sizes =
      getMixedValues(getStaticParallel(), getDynamicParallel(), getContext());
  sizes.append(getMixedValues(getStaticReduction(), getDynamicReduction(),
                              getContext()));
  return sizes;
}

static ViewOp getView(Value view) { return view.getDefiningOp<ViewOp>(); }

SmallVector<ViewOp, 4> StageOp::getInputViews() {
  return llvm::map_to_vector<4>(getInputs(), getView);
}

SmallVector<ViewOp, 1> StageOp::getOutputViews() {
  return llvm::map_to_vector<1>(getOutputs(), getView);
}

ViewOp StageOp::getOutputView() { return getView(getOutputs().front()); }

OperandRange StageOp::getValues() {
  return getBody()->getTerminator()->getOperands();
}

bool widensInteger(OperationName name) {
  return llvm::is_contained(
      {TypeID::get<arith::ExtSIOp>(), TypeID::get<arith::ExtUIOp>(),
       TypeID::get<arith::SIToFPOp>(), TypeID::get<arith::UIToFPOp>()},
      name.getTypeID());
}

bool StageOp::isFactorUnsigned(unsigned side) {
  Value factor = getValues().front().getDefiningOp()->getOperand(side);
  return isa_and_present<arith::ExtUIOp, arith::UIToFPOp>(
      factor.getDefiningOp());
}

std::optional<unsigned> StageOp::getFactor(unsigned side) {
  Operation *product = getValues().front().getDefiningOp();
  if (!isa_and_present<arith::MulFOp, arith::MulIOp>(product))
    return std::nullopt;
  Value factor = product->getOperand(side);
  if (Operation *cast = factor.getDefiningOp();
      cast && (isa<arith::ExtFOp>(cast) ||
               (widensInteger(cast->getName()) &&
                cast->getOperand(0).getType().isInteger(8))))
    factor = cast->getOperand(0);
  else if (isa<arith::MulIOp>(product))
    return std::nullopt;
  auto argument = dyn_cast<BlockArgument>(factor);
  if (!argument || argument.getOwner() != getBody() ||
      argument.getArgNumber() >= getInputs().size())
    return std::nullopt;
  return argument.getArgNumber();
}

bool StageOp::isCopy() {
  return !isReduction() && getInputs().size() == 1 &&
         getBody()->without_terminator().empty() &&
         getValues().front() == getBody()->getArgument(0);
}

/// Each of `views` comes from an `Op` with a stride for each loop.
template <typename Op>
static LogicalResult verifyViews(StageOp stage, ValueRange views,
                                 StringRef role) {
  size_t loops = stage.getParallelCount() + stage.getStaticReduction().size();
  for (Value view : views) {
    auto op = view.getDefiningOp<Op>();
    if (!op)
      return stage.emitOpError() << "needs the result of a "
                                 << Op::getOperationName() << " in " << role;
    if (op.getStaticStrides().size() != loops)
      return stage.emitOpError()
             << "has " << loops << " loops, but an operand in " << role
             << " has " << op.getStaticStrides().size() << " strides";
  }
  return success();
}

static SmallVector<Type> getElementTypes(ArrayRef<ViewOp> views) {
  return llvm::map_to_vector(views, [](ViewOp view) {
    return getElementTypeOrSelf(view.getBuffer());
  });
}

/// The types in which a stage computes its outputs.
static SmallVector<Type> getComputedTypes(StageOp op) {
  SmallVector<Type> types = getElementTypes(op.getOutputViews());
  if (!op.getScan() || types.size() != 1 || op.getValues().size() != 1)
    return types;
  auto stored = dyn_cast<FloatType>(types.front());
  auto computed = dyn_cast<FloatType>(op.getValues().front().getType());
  if (stored && computed && computed.getWidth() > stored.getWidth())
    return {computed};
  return types;
}

/// `block` takes `arguments`, and yields a value for each output.
static LogicalResult verifySignature(StageOp op, Block &block, StringRef role,
                                     ArrayRef<Type> arguments) {
  SmallVector<Type> results = getComputedTypes(op);
  if (llvm::equal(arguments, block.getArgumentTypes()) &&
      llvm::equal(results, block.getTerminator()->getOperandTypes()))
    return success();
  return op.emitOpError() << "needs a " << role << " that takes (" << arguments
                          << ") and yields (" << results << ")";
}

static bool isScalarOp(Operation &op) {
  return (op.hasTrait<OpTrait::Elementwise>() || isa<arith::ConstantOp>(op)) &&
         op.getNumResults() == 1 &&
         op.getResult(0).getType().isIntOrIndexOrFloat();
}

static LogicalResult verifyBody(StageOp op) {
  SmallVector<Type> arguments = getElementTypes(op.getInputViews());
  arguments.append(op.getIndices().size(), IndexType::get(op.getContext()));
  for (Operation &inner : op.getBody()->without_terminator()) {
    auto load = dyn_cast<memref::LoadOp>(inner);
    if (!isScalarOp(inner) && !isa<CheckOp>(inner) &&
        !(load && isBuffer(load.getMemRefType())))
      return inner.emitOpError(
          "cannot be in a stage, which takes elementwise ops on scalars, "
          "checks, and loads from flat buffers");
  }
  return verifySignature(op, *op.getBody(), "body", arguments);
}

static LogicalResult verifyElementwise(StageOp op) {
  if (op.getOutputs().size() == 1 && !op.getIdentity() &&
      op.getCombiner().empty())
    return success();
  return op.emitOpError(
      "has no reduction loops, so it needs one output and no combiner");
}

static LogicalResult verifyReduction(StageOp op) {
  for (ViewOp output : op.getOutputViews())
    if (!op.getScan() &&
        !llvm::all_of(
            output.getStaticStrides().drop_front(op.getParallelCount()),
            [](int64_t stride) { return stride == 0; }))
      return op.emitOpError(
          "needs outputs with stride 0 along its reduction loops");
  SmallVector<Type> types = getComputedTypes(op);
  auto hasType = [](Attribute identity, Type type) {
    return isa<IntegerAttr, FloatAttr>(identity) &&
           cast<TypedAttr>(identity).getType() == type;
  };
  if (types.empty() || op.getCombiner().empty() || !op.getIdentity() ||
      !llvm::equal(op.getIdentityAttr(), types, hasType))
    return op.emitOpError("has reduction loops, so it needs a combiner, and an "
                          "identity of the type of each output");
  Block &combiner = op.getCombiner().front();
  for (Operation &inner : combiner.without_terminator())
    if (!isScalarOp(inner))
      return inner.emitOpError(
          "cannot be in a combiner, which takes elementwise ops on scalars");
  return verifySignature(op, combiner, "combiner",
                         llvm::to_vector(llvm::concat<Type>(types, types)));
}

Operation *getCombiningOp(Block &combiner) {
  Operation *op = &combiner.front();
  return op->getNextNode() == combiner.getTerminator() &&
                 llvm::equal(op->getOperands(), combiner.getArguments()) &&
                 llvm::equal(op->getResults(), op->getNextNode()->getOperands())
             ? op
             : nullptr;
}

static LogicalResult verifyContraction(StageOp op) {
  std::optional<unsigned> lhs = op.getFactor(0), rhs = op.getFactor(1);
  Type sum = op.getValues().front().getType();
  if (!op.isReduction() ||
      !isa_and_present<arith::AddFOp, arith::AddIOp>(
          getCombiningOp(op.getCombiner().front())) ||
      !lhs || !rhs || !(sum.isF32() || sum.isF64() || sum.isInteger(32)))
    return op.emitOpError("is a contraction, so it must sum the product of two "
                          "inputs in f32 or f64, or of two i8 in i32");
  unsigned count = op.getParallelCount();
  SmallVector<ViewOp> inputs = op.getInputViews();
  if (count < 2 || inputs[*lhs].getStaticStrides()[count - 1] != 0 ||
      inputs[*rhs].getStaticStrides()[count - 2] != 0)
    return op.emitOpError(
        "is a contraction, so its parallel loops must end with M, along which "
        "the right operand has stride 0, and N, along which the left one has");
  return success();
}

static LogicalResult verifyScan(StageOp op) {
  if (op.getStaticReduction().size() == 1 && op.getOutputs().size() == 1 &&
      !op.getContraction() && !op.getPartial())
    return success();
  return op.emitOpError("is a scan, so it needs one reduction loop and one "
                        "output, and is no contraction and not partial");
}

LogicalResult StageOp::verifyRegions() {
  Value causal = getCausal();
  return failure(
      failed(verifyListOfOperandsOrIntegers(
          *this, "parallel size", getParallelCount(), getStaticParallel(),
          getDynamicParallel())) ||
      failed(verifyListOfOperandsOrIntegers(
          *this, "reduction size", getStaticReduction().size(),
          getStaticReduction(), getDynamicReduction())) ||
      failed(verifyViews<ViewOp>(*this, getInputs(), "'ins'")) ||
      failed(verifyViews<IndexOp>(*this, getIndices(), "'indices'")) ||
      (causal && failed(verifyViews<IndexOp>(*this, causal, "'causal'"))) ||
      failed(verifyViews<ViewOp>(*this, getOutputs(), "'outs'")) ||
      (getScan() && failed(verifyScan(*this))) || failed(verifyBody(*this)) ||
      failed((isReduction() ? verifyReduction : verifyElementwise)(*this)) ||
      (getContraction() && failed(verifyContraction(*this))));
}

} // namespace tenon::kernel
