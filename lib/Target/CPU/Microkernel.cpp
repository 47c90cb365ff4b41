#include "Microkernel.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using enum arith::CmpIPredicate;

namespace tenon::cpu {

int64_t choosePanelWidth(const Emitter &b, Type element, Index columns) {
  int64_t width = b.machine.vectorBytes / getByteSize(element);
  return std::min<int64_t>(
      width * (b.machine.vectorRegisters / 8),
      llvm::PowerOf2Ceil(std::max(estimate(columns), width)));
}

bool multipliesInTiles(const Machine &machine, Type lhsElement) {
  return (lhsElement.isBF16() && machine.bf16 == Machine::Bf16::InTiles) ||
         (lhsElement.isInteger(8) && machine.int8 == Machine::Int8::InTiles);
}

bool multipliesInBlocks(const Machine &machine, Type lhsElement) {
  return lhsElement.isInteger(8) && machine.int8 == Machine::Int8::InBlocks;
}

bool flipsPanel(const Machine &machine, bool isLhsUnsigned,
                bool isPanelUnsigned) {
  return machine.int8 == Machine::Int8::InEqualQuads &&
         isLhsUnsigned != isPanelUnsigned;
}

int64_t getLaneGroup(Type lhsElement) {
  return std::max<int64_t>(4 / getByteSize(lhsElement), 1);
}

Value listRowStarts(Emitter &b, ArrayRef<Index> sizes,
                    ArrayRef<Index> strides) {
  Value starts = b.allocateScratch(b.getIndexType(), product(sizes));
  View rows{{}, 0, Indices(strides)};
  b.loops(sizes, [&](const Indices &row) {
    memref::StoreOp::create(b, rows.locate(row).get(b), starts,
                            linearize(row, sizes).get(b));
  });
  return starts;
}

static auto getBuffers(auto &call) {
  return std::array{&call.lhs, &call.rowStarts, &call.panel, &call.result};
}

static auto getIndices(auto &call) {
  return std::array{
      &call.lhsOffset,       &call.rows,         &call.runs,
      &call.runStride,       &call.runLength,    &call.panelOffset,
      &call.nextPanelOffset, &call.resultOffset, &call.resultStride,
      &call.columns,         &call.adds,         &call.step};
}

/// Emits the microkernel. `call` holds the function's arguments, and the
/// constants that it is specialized for.
static void emitBody(Emitter &b, const MicrokernelCall &call) {
  // Each register tile prefetches a share of the next panel, so that the next
  // call finds it in cache.
  Index count = ceilDiv(call.rows, kTileRows), divisor = max(count, 1);
  Index pace = ceilDiv(call.panelWidth, divisor);
  Index share = call.runs * call.runLength * pace;
  Index last = call.nextPanelOffset +
               call.runs * call.runLength * call.panelWidth - share;
  // The rows are spread evenly, since a tile of one or two has too few
  // accumulators to hide the latency of an FMA. Interleaved rows stay together.
  Index fewest = call.rows / divisor, longer = call.rows % divisor;
  b.loop(count, [&](Index number) {
    Index first = number * fewest + min(number, longer);
    Index own = fewest + select(b, compare(b, slt, number, longer), 1, 0);
    if (multipliesInBlocks(b.machine, getElementTypeOrSelf(call.lhs))) {
      first = number * kTileRows;
      own = min(call.rows - first, kTileRows);
    }
    Index ahead = min(call.nextPanelOffset + number * share, last);
    for (int64_t rows = kTileRows; rows > 0; --rows)
      b.branch(compare(b, eq, own, rows),
               [&] { emitRegisterTile(b, call, first, rows, ahead, pace); });
  });
}

void MicrokernelCall::emit(Emitter &b) const {
  SmallVector<Value> operands;
  for (const Value *buffer : getBuffers(*this))
    operands.push_back(*buffer);
  for (const Index *index : getIndices(*this))
    operands.push_back(index->get(b));
  Type factor = getElementTypeOrSelf(lhs), stored = getElementTypeOrSelf(panel);
  bool usesTiles = multipliesInTiles(b.machine, factor);
  if (usesTiles)
    operands.push_back(b.allocateScratch(getElementTypeOrSelf(result),
                                         kMatrixBlock * kMatrixBlock));
  if (source)
    operands.push_back(source);

  bool isFull = columns.is(panelWidth);
  std::string name = llvm::formatv(
      "microkernel_{0}{1}x{2}{3}{4}", isLhsUnsigned ? "u" : "", factor,
      panelWidth, isFull ? "" : "_masked", step.is(1) ? "" : "_strided");
  if (stored != factor || isPanelUnsigned)
    name += llvm::formatv("_by_{0}{1}", isPanelUnsigned ? "u" : "", stored);
  if (source)
    name += llvm::formatv("_from_{0}", getElementTypeOrSelf(source));
  auto function = b.symbols.lookup<kernel::FuncOp>(name);
  if (!function) {
    OpBuilder::InsertionGuard guard(b);
    function = b.beginFunction(name, TypeRange(ValueRange(operands)));
    MicrokernelCall inside = *this;
    const BlockArgument *argument = function.getArguments().begin();
    for (Value *buffer : getBuffers(inside))
      *buffer = *argument++;
    for (Index *index : getIndices(inside))
      *index = Index(b, Value(*argument++));
    if (source)
      inside.source = function.getArguments().back();
    if (isFull)
      inside.columns = panelWidth;
    if (step.is(1))
      inside.step = 1;
    if (usesTiles)
      emitMatrixKernel(b, inside, /*spill=*/*argument);
    else
      emitBody(b, inside);
  }
  kernel::CallOp::create(b, function.getSymName(), operands);
}

} // namespace tenon::cpu
