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

SmallVector<ViewOp, 4> StageOp::getInputViews() {
  return llvm::map_to_vector<4>(
      getInputs(), [](Value input) { return input.getDefiningOp<ViewOp>(); });
}

ViewOp StageOp::getOutputView() { return getOutput().getDefiningOp<ViewOp>(); }

static Value getYielded(StageOp op) {
  return op.getBody()->getTerminator()->getOperand(0);
}

Operation *StageOp::getCombiner() {
  return isReduction() ? getYielded(*this).getDefiningOp() : nullptr;
}

Value StageOp::getValue() {
  return isReduction() ? getCombiner()->getOperand(1) : getYielded(*this);
}

std::optional<unsigned> StageOp::getFactor(unsigned side) {
  auto product = getValue().getDefiningOp<arith::MulFOp>();
  if (!product)
    return std::nullopt;
  Value factor = product->getOperand(side);
  if (auto widened = factor.getDefiningOp<arith::ExtFOp>())
    factor = widened.getIn();
  auto argument = dyn_cast<BlockArgument>(factor);
  if (!argument || argument.getOwner() != getBody() ||
      argument.getArgNumber() >= getInputs().size())
    return std::nullopt;
  return argument.getArgNumber();
}

bool StageOp::isCopy() {
  return !isReduction() && getInputs().size() == 1 &&
         getBody()->without_terminator().empty() &&
         getValue() == getBody()->getArgument(0);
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

static LogicalResult verifyBody(StageOp op) {
  auto elementOf = [](ViewOp view) {
    return getElementTypeOrSelf(view.getBuffer());
  };
  Type stored = elementOf(op.getOutputView());
  auto arguments = llvm::map_to_vector(op.getInputViews(), elementOf);
  arguments.append(op.getIndices().size(), IndexType::get(op.getContext()));
  if (op.isReduction())
    arguments.push_back(stored);
  if (!llvm::equal(arguments, op.getBody()->getArgumentTypes()))
    return op.emitOpError() << "needs a body that takes (" << arguments << ")";
  if (!llvm::equal(op.getBody()->getTerminator()->getOperandTypes(),
                   ArrayRef(stored)))
    return op.emitOpError() << "must yield one " << stored;

  for (Operation &inner : op.getBody()->without_terminator()) {
    auto load = dyn_cast<memref::LoadOp>(inner);
    bool computes = inner.hasTrait<OpTrait::Elementwise>() ||
                    isa<arith::ConstantOp>(inner) ||
                    (load && isBuffer(load.getMemRefType()));
    if (!isa<CheckOp>(inner) &&
        !(computes && inner.getNumResults() == 1 &&
          inner.getResult(0).getType().isIntOrIndexOrFloat()))
      return inner.emitOpError(
          "cannot be in a stage, which takes elementwise ops on scalars, "
          "checks, and loads from flat buffers");
  }
  return success();
}

static LogicalResult verifyReduction(StageOp op) {
  if (!llvm::all_of(op.getOutputView().getStaticStrides().drop_front(
                        op.getParallelCount()),
                    [](int64_t stride) { return stride == 0; }))
    return op.emitOpError(
        "needs an output with stride 0 along its reduction loops");
  Operation *combiner = op.getCombiner();
  BlockArgument accumulator = op.getBody()->getArguments().back();
  if (!combiner || combiner->getNumOperands() != 2 ||
      combiner->getOperand(0) != accumulator || !accumulator.hasOneUse() ||
      !combiner->hasOneUse() ||
      !isa<arith::AddFOp, arith::AddIOp, arith::AndIOp, arith::MaximumFOp,
           arith::MaxNumFOp, arith::MaxSIOp, arith::MaxUIOp, arith::MinimumFOp,
           arith::MinNumFOp, arith::MinSIOp, arith::MinUIOp, arith::MulFOp,
           arith::MulIOp, arith::OrIOp, arith::XOrIOp>(combiner))
    return op.emitOpError("must yield op(accumulator, term) for an arith op "
                          "with an identity, and use neither elsewhere");
  return success();
}

static LogicalResult verifyContraction(StageOp op) {
  std::optional<unsigned> lhs = op.getFactor(0), rhs = op.getFactor(1);
  Type sum = op.getValue().getType();
  if (!isa_and_present<arith::AddFOp>(op.getCombiner()) || !lhs || !rhs ||
      !(sum.isF32() || sum.isF64()))
    return op.emitOpError("is a contraction, so it must sum the product of two "
                          "inputs in f32 or f64");
  unsigned count = op.getParallelCount();
  SmallVector<ViewOp> inputs = op.getInputViews();
  if (count < 2 || inputs[*lhs].getStaticStrides()[count - 1] != 0 ||
      inputs[*rhs].getStaticStrides()[count - 2] != 0)
    return op.emitOpError(
        "is a contraction, so its parallel loops must end with M, along which "
        "the right operand has stride 0, and N, along which the left one has");
  return success();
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
      failed(verifyViews<ViewOp>(*this, getOutput(), "'outs'")) ||
      failed(verifyBody(*this)) ||
      (isReduction() && failed(verifyReduction(*this))) ||
      (getContraction() && failed(verifyContraction(*this))));
}

} // namespace tenon::kernel
