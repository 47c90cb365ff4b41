// What a kernel reads and writes, and the rules for its contents.

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tenon/Dialect/Kernel/Ops.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tenon::kernel {

Value getRootBuffer(Value buffer) {
  while (isa_and_present<memref::CastOp, memref::ReinterpretCastOp,
                         UploadConstantOp>(buffer.getDefiningOp()))
    buffer = buffer.getDefiningOp()->getOperand(0);
  return buffer;
}

static bool startAlike(ArrayRef<OpFoldResult> lhs, ArrayRef<OpFoldResult> rhs,
                       size_t count) {
  return isEqualConstantIntOrValueArray(lhs.take_front(count),
                                        rhs.take_front(count));
}

bool stepTogether(ViewOp lhs, ViewOp rhs, size_t count) {
  return isEqualConstantIntOrValue(lhs.getOffset(), rhs.getOffset()) &&
         startAlike(lhs.getStrides(), rhs.getStrides(), count);
}

bool isWork(Operation &op) {
  return isa<AttentionOp, AttentionGradOp, FactorizeOp, FftOp,
             MersenneTwisterOp, TriangularSolveOp, QuantizedMatmulOp, SerialOp,
             SortOp, StageOp, TransferOp>(op);
}

BufferUses getBufferUses(Operation *root) {
  BufferUses uses;
  auto addViews = [&](auto work) {
    auto getBuffer = [](Value view) {
      return getRootBuffer(view.getDefiningOp<ViewOp>().getBuffer());
    };
    uses.reads.insert_range(llvm::map_range(work.getInputs(), getBuffer));
    uses.writes.insert_range(llvm::map_range(work.getOutputs(), getBuffer));
  };
  root->walk([&](Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case<AttentionOp, AttentionGradOp, FactorizeOp, FftOp,
              MersenneTwisterOp, QuantizedMatmulOp, TriangularSolveOp>(
            addViews);
    if (auto stage = dyn_cast<StageOp>(op)) {
      for (ViewOp input : stage.getInputViews())
        uses.reads.insert(getRootBuffer(input.getBuffer()));
      for (ViewOp output : stage.getOutputViews())
        uses.writes.insert(getRootBuffer(output.getBuffer()));
    } else if (auto transfer = dyn_cast<TransferOp>(op)) {
      uses.reads.insert(getRootBuffer(transfer.getSource()));
      uses.writes.insert(getRootBuffer(transfer.getTarget()));
    } else if (auto sort = dyn_cast<SortOp>(op)) {
      uses.reads.insert(getRootBuffer(sort.getKeys()));
      uses.writes.insert(getRootBuffer(sort.getOrder()));
    } else if (auto load = dyn_cast<memref::LoadOp>(op)) {
      uses.reads.insert(getRootBuffer(load.getMemRef()));
    } else if (auto store = dyn_cast<memref::StoreOp>(op)) {
      uses.writes.insert(getRootBuffer(store.getMemRef()));
    }
  });
  return uses;
}

LogicalResult SerialOp::verifyRegions() {
  if (!llvm::hasSingleElement(*getBody()) ||
      !isa<scf::ForOp>(getBody()->front()))
    return emitOpError("must hold one scf.for, and nothing else");
  WalkResult result = walk([](Operation *op) -> WalkResult {
    for (Type type : op->getOperandTypes())
      if (isa<ShapedType>(type) &&
          !(isBuffer(type) && isa<memref::LoadOp, memref::StoreOp>(op)))
        return op->emitOpError("cannot be in a kernel.serial, which only "
                               "loads from and stores to flat buffers");
    return success();
  });
  return failure(result.wasInterrupted());
}

static bool isViewOf(Value operand, size_t rank, Type element) {
  auto view = operand.getDefiningOp<ViewOp>();
  return view && view.getStaticStrides().size() == rank &&
         getElementTypeOrSelf(view.getBuffer()) == element;
}

/// The element type that the query, the key and the value must have.
static Type getOperandElement(auto op) {
  auto view = op.getQuery().template getDefiningOp<ViewOp>();
  Type computed = op.getScale().getType();
  Type given = view ? getElementTypeOrSelf(view.getBuffer()) : computed;
  return computed.isF32() && (given.isF16() || given.isBF16()) ? given
                                                               : computed;
}

LogicalResult AttentionOp::verify() {
  if (getSizes().size() < 4)
    return emitOpError("needs at least the four sizes L, S, E and V");
  size_t rank = getSizes().size() - 2;
  Type computed = getScale().getType(), given = getOperandElement(*this);
  if (getEnds() && !getMask())
    return emitOpError("has ends, so it needs a mask");
  Type position = IntegerType::get(getContext(), 64);
  for (auto [operand, element] :
       llvm::zip(llvm::concat<Value>(getOutputs(), getInputs()),
                 std::array{computed, given, given, given, computed, position}))
    if (!isViewOf(operand, rank, element))
      return emitOpError() << "needs a view of " << element << " with " << rank
                           << " strides";
  return success();
}

LogicalResult AttentionGradOp::verify() {
  for (auto [operand, rank] :
       llvm::zip(llvm::concat<Value>(getOutputs(), getInputs()),
                 std::array{5, 4, 4, 5, 5, 4, 4, 5})) {
    Type element =
        operand == getMask() ? getScale().getType() : getOperandElement(*this);
    if (!isViewOf(operand, rank, element))
      return emitOpError() << "needs a view of " << element << " with " << rank
                           << " strides";
  }
  return success();
}

LogicalResult QuantizedMatmulOp::verify() {
  Builder b(getContext());
  auto getElement = [](Value operand) {
    auto view = operand ? operand.getDefiningOp<ViewOp>() : nullptr;
    return view ? getElementTypeOrSelf(view.getBuffer()) : Type();
  };
  Type byte = b.getI8Type(), input = getElement(getInput());
  if (input != byte && input != b.getF16Type() && input != b.getBF16Type())
    input = b.getF32Type();
  Type scale = input == byte ? b.getF32Type() : input;
  Type zero = getElement(getZeroPoint()) == byte ? byte : input;
  std::array<std::tuple<Value, size_t, Type>, 6> expected{
      {{getOutput(), 2, b.getF32Type()},
       {getInput(), 2, getInputZeroPoint() ? byte : input},
       {getWeight(), 3, byte},
       {getScale(), 2, scale},
       {getZeroPoint(), 2, zero},
       {getInputZeroPoint(), 1, byte}}};
  for (auto [operand, rank, element] : expected)
    if (operand && !isViewOf(operand, rank, element))
      return emitOpError() << "needs a view of " << element << " with " << rank
                           << " strides";
  if (getShape()[0] > 1 &&
      getOutput().getDefiningOp<ViewOp>().getStaticStrides()[1] != 1)
    return emitOpError("needs an output whose columns are adjacent");
  return success();
}

static LogicalResult verifyContiguousFloats(auto op, size_t rank) {
  Builder b(op.getContext());
  for (Type element : {b.getF32Type(), b.getF64Type()})
    if (llvm::all_of(llvm::concat<Value>(op.getOutputs(), op.getInputs()),
                     [&](Value operand) {
                       return isViewOf(operand, rank, element) &&
                              operand.getDefiningOp<ViewOp>()
                                      .getStaticStrides()
                                      .back() == 1;
                     }))
      return success();
  return op.emitOpError() << "needs views of f32 or of f64 with " << rank
                          << " strides, of which the last is 1";
}

LogicalResult FftOp::verify() { return verifyContiguousFloats(*this, 2); }

LogicalResult FactorizeOp::verify() {
  if (!llvm::is_contained({"cholesky", "lu", "qr"}, getKind()))
    return emitOpError("needs the kind 'cholesky', 'lu' or 'qr'");
  return verifyContiguousFloats(*this, 1);
}

LogicalResult TriangularSolveOp::verify() {
  return verifyContiguousFloats(*this, 1);
}

LogicalResult MersenneTwisterOp::verify() {
  Builder b(getContext());
  Type word = b.getI32Type();
  for (auto [operand, element] :
       llvm::zip(getOperands().drop_front(),
                 std::array{word, getBelow() ? b.getI8Type() : word, word}))
    if (!isViewOf(operand, 1, element))
      return emitOpError() << "needs a view of " << element << " with 1 stride";
  return success();
}

LogicalResult TransferOp::verify() {
  if (getToHost() && getPeer())
    return emitOpError("copies to the host from its kernel's own device, so it "
                       "cannot name another");
  return success();
}

LogicalResult SortOp::verify() {
  Type key = getElementTypeOrSelf(getKeys());
  if ((key.isSignlessInteger(32) || key.isSignlessInteger(64)) &&
      getElementTypeOrSelf(getOrder()).isSignlessInteger(64))
    return success();
  return emitOpError("needs keys of i32 or i64, and an order of i64");
}

/// An iteration of the shared loops reads only what it wrote itself.
static LogicalResult verifyDependences(ArrayRef<StageOp> stages,
                                       unsigned shared) {
  llvm::SmallDenseMap<Value, std::pair<StageOp, ViewOp>, 8> writers;
  for (StageOp stage : stages)
    for (ViewOp output : stage.getOutputViews())
      if (!writers.try_emplace(output.getBuffer(), stage, output).second)
        return stage.emitOpError(
            "writes a buffer that its kernel writes elsewhere too");
  for (StageOp stage : stages) {
    for (auto load : stage.getBody()->getOps<memref::LoadOp>())
      if (writers.contains(load.getMemRef()))
        return load.emitOpError("gathers from a buffer that its kernel writes");
    for (ViewOp input : stage.getInputViews()) {
      auto [writer, output] = writers.lookup(input.getBuffer());
      auto local = input.getBuffer().getDefiningOp<BufferOp>();
      if (local && local->getBlock() == stage->getBlock() &&
          !(writer && writer->isBeforeInBlock(stage)))
        return stage.emitOpError(
            "reads a local buffer that no earlier stage has written");
      if (writer && !stepTogether(input, output, shared))
        return stage.emitOpError(
            "reads what another iteration of the shared loops writes");
    }
  }
  return success();
}

template <typename Op>
static LogicalResult verifyKernel(Op kernel) {
  SmallVector<StageOp> stages;
  size_t others = 0;
  for (Operation &op : kernel->getRegion(0).front()) {
    if (auto stage = dyn_cast<StageOp>(op))
      stages.push_back(stage);
    else if (isWork(op))
      ++others;
    else if (!isa<BufferOp, IndexOp, ViewOp, arith::ConstantOp, arith::MulIOp>(
                 op))
      return op.emitOpError("cannot be in a kernel that is not scheduled yet");
    if (isa<TransferOp>(op) && !kernel.getDevice())
      return op.emitOpError("needs a kernel that is 'on' an accelerator");
  }
  if (others != (stages.empty() ? 1 : 0))
    return kernel.emitOpError(
        "must hold stages, or one op that takes their place");

  unsigned shared = kernel.getShared();
  for (StageOp stage : stages) {
    if (stage.getParallelCount() < kernel.getShared())
      return stage.emitOpError()
             << "has fewer parallel loops than the " << kernel.getShared()
             << " that its kernel shares";
    if (!startAlike(stage.getSizes(), stages.front().getSizes(), shared))
      return stage.emitOpError(
          "has other sizes in the shared loops than the first stage");
    if (stage.getScan() && stages.size() > 1)
      return stage.emitOpError("is a scan, so it must be alone in its kernel");
    if (stage.getContraction() && !stages.front().getContraction())
      return stage.emitOpError(
          "is a contraction, so the first stage of its kernel must be one");
    // Only N may be left out, for a later stage that needs whole rows.
    if (stage.getContraction() && stage.getParallelCount() > shared + 1)
      return stage.emitOpError(
          "is a contraction, so its batch and M loops must be shared");
  }
  return verifyDependences(stages, shared);
}

LogicalResult RegionOp::verifyRegions() { return verifyKernel(*this); }

LogicalResult FuncOp::verifyRegions() {
  if (getFunctionType().getNumResults() != 0)
    return emitOpError("cannot have results");
  return isScheduled() ? success() : verifyKernel(*this);
}

} // namespace tenon::kernel
