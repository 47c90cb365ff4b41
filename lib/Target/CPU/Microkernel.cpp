#include "Microkernel.h"

#include "IntegerDot.h"
#include "Vectorizer.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/X86Vector/X86VectorDialect.h"
#include "tenon/Support/Term.h"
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

namespace {
/// The register tile for some rows from `firstRow` on.
class Tile {
public:
  Tile(Emitter &b, const MicrokernelCall &call, Index firstRow, int64_t rows)
      : b(b), call(call), firstRow(firstRow), rows(rows),
        element(getElementTypeOrSelf(call.result)),
        width(b.machine.vectorBytes / getByteSize(element)),
        vectors(call.panelWidth / width),
        group(getLaneGroup(getElementTypeOrSelf(call.lhs))),
        type(VectorType::get(width, element)) {}

  /// Prefetches from `ahead` on, `pace` elements further at each step.
  void emit(Index ahead, Index pace);

private:
  Values step(ArrayRef<Index> starts, Index index, Index k,
              ValueRange accumulators);
  Value load(Value buffer, Index position, int64_t lanes);
  void prefetch(Index position);
  Value multiplyAdd(Value lhs, Value rhs, Value accumulator);
  void store(ValueRange accumulators, bool isPartial, bool adds);

  Emitter &b;
  const MicrokernelCall &call;
  Index firstRow;
  int64_t rows;
  Type element;
  int64_t width, vectors;
  /// The elements of an operand in each lane.
  int64_t group;
  VectorType type;
};
} // namespace

/// In the type of A. A lane group is one i32.
Value Tile::load(Value buffer, Index position, int64_t lanes) {
  Type factor = getElementTypeOrSelf(call.lhs);
  Value loaded =
      factor.isBF16()
          ? vector::LoadOp::create(b, VectorType::get(lanes * group, factor),
                                   buffer, position.get(b))
          : widenIntegers(b,
                          loadVector(b, buffer, position, 1,
                                     {lanes * group, lanes * group}),
                          factor, call.isPanelUnsigned);
  return group == 1 ? loaded : reinterpret(b, loaded, b.getI32Type());
}

/// A tile of few rows has no other tiles to share the next panel with.
void Tile::prefetch(Index position) {
  Value buffer = call.source ? call.source : call.panel;
  int64_t line = kCacheLine / getByteSize(getElementTypeOrSelf(buffer));
  int64_t count = rows < kTileRows - 1 ? call.panelWidth * group : 1;
  for (int64_t offset = 0; offset < count; offset += line)
    b.prefetch(buffer, position + offset);
}

Value Tile::multiplyAdd(Value lhs, Value rhs, Value accumulator) {
  if (group == 1)
    return vector::FMAOp::create(b, lhs, rhs, accumulator);
  if (group == 4)
    return addQuadProducts(b, accumulator, lhs, rhs);
  if (element.isInteger())
    return Term(b, accumulator) + multiplyPairs(b, lhs, rhs);
  if (b.machine.hasBf16Dot) {
    // `vector.bitcast` would not do: the lowering holds vectors of bf16 as i16.
    auto halves = [&](Value pairs) -> Value {
      return LLVM::BitcastOp::create(
          b, VectorType::get(2 * width, b.getBF16Type()), pairs);
    };
    return x86vector::DotBF16Op::create(b, accumulator, halves(lhs),
                                        halves(rhs));
  }
  for (bool isHigh : {true, false}) {
    auto widen = [&](Term pairs) {
      return (isHigh ? pairs & -0x10000 : pairs << 16)
          .convert<arith::BitcastOp>(element);
    };
    accumulator =
        vector::FMAOp::create(b, widen({b, lhs}), widen({b, rhs}), accumulator);
  }
  return accumulator;
}

/// Adds the outer product of column `index` of A and row `k` of the panel.
Values Tile::step(ArrayRef<Index> starts, Index index, Index k,
                  ValueRange accumulators) {
  Index position = call.panelOffset + k * call.panelWidth;
  Values columns, updated;
  for (int64_t vector = 0; vector < vectors; ++vector)
    columns.push_back(
        load(call.panel, position + vector * width * group, width));
  for (Index start : starts) {
    Value lane =
        vector::ExtractOp::create(b, load(call.lhs, start + index, 1), 0);
    Value factor = vector::BroadcastOp::create(b, columns[0].getType(), lane);
    for (Value column : columns)
      updated.push_back(
          multiplyAdd(factor, column, accumulators[updated.size()]));
  }
  return updated;
}

void Tile::store(ValueRange accumulators, bool isPartial, bool adds) {
  for (int64_t vector = 0; vector < vectors; ++vector) {
    Lanes lanes =
        b.getLanes(width, isPartial ? call.columns - vector * width : width);
    for (int64_t row = 0; row < rows; ++row) {
      Index position = call.resultOffset +
                       (firstRow + row) * call.resultStride + vector * width;
      Term accumulator(b, accumulators[row * vectors + vector]);
      if (adds)
        accumulator = accumulator +
                      Term(b, loadVector(b, call.result, position, 1, lanes));
      storeVector(b, accumulator, call.result, position, 1, lanes);
    }
  }
}

void Tile::emit(Index ahead, Index pace) {
  Indices starts;
  for (int64_t row = 0; row < rows; ++row)
    starts.push_back(call.lhsOffset +
                     Index(b, memref::LoadOp::create(b, call.rowStarts,
                                                     (firstRow + row).get(b))
                                  .getResult()));
  Values zeros(rows * vectors, makeConstant(b, type, 0));
  Values accumulators =
      b.loop(0, call.runs, 1, zeros, [&](Index run, ValueRange sofar) {
        Indices runStarts = llvm::map_to_vector<4>(
            starts, [&](Index start) { return start + run * call.runStride; });
        Index first = run * call.runLength;
        return b.loop(0, call.runLength, group, sofar,
                      [&](Index index, ValueRange now) {
                        Index k = first + index;
                        prefetch(ahead + k * pace);
                        return step(runStarts, index * call.step, k, now);
                      });
      });

  auto storeAs = [&](bool isPartial) {
    b.branch(
        compare(b, ne, call.adds, 0),
        [&] { store(accumulators, isPartial, true); },
        [&] { store(accumulators, isPartial, false); });
  };
  b.branch(
      compare(b, eq, call.columns, call.panelWidth), [&] { storeAs(false); },
      [&] { storeAs(true); });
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
  // accumulators to hide the latency of an FMA.
  Index fewest = call.rows / divisor, longer = call.rows % divisor;
  b.loop(count, [&](Index number) {
    Index first = number * fewest + min(number, longer);
    Index own = fewest + select(b, compare(b, slt, number, longer), 1, 0);
    Index ahead = min(call.nextPanelOffset + number * share, last);
    for (int64_t rows = kTileRows; rows > 0; --rows)
      b.branch(compare(b, eq, own, rows),
               [&] { Tile(b, call, first, rows).emit(ahead, pace); });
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
