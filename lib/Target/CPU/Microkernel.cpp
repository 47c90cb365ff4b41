#include "Microkernel.h"

#include "Vectorizer.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tenon/Support/Term.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using enum arith::CmpIPredicate;

namespace tenon::cpu {

static auto getBuffers(auto &product) {
  return std::array{&product.lhs, &product.rowStarts, &product.panel,
                    &product.result};
}

static auto getIndices(auto &product) {
  return std::array{
      &product.lhsOffset,       &product.rows,         &product.runs,
      &product.runStride,       &product.runLength,    &product.panelOffset,
      &product.nextPanelOffset, &product.resultOffset, &product.resultStride,
      &product.columns,         &product.adds};
}

namespace {
/// The register tile for some rows from `firstRow` on.
class Tile {
public:
  Tile(Emitter &b, const PanelProduct &product, Index firstRow, int64_t rows)
      : b(b), product(product), firstRow(firstRow), rows(rows),
        element(getElementTypeOrSelf(product.result)),
        width(b.machine.vectorBytes / getByteSize(element)),
        vectors(product.panelWidth / width),
        group(getElementTypeOrSelf(product.panel).isBF16() ? 2 : 1),
        type(VectorType::get(width, element)) {}

  /// Prefetches from `ahead` on, `pace` elements further at each step.
  void emit(Index ahead, Index pace);

private:
  Values step(ArrayRef<Index> starts, Index index, Index depth,
              ValueRange totals);
  Value load(Value buffer, Index position, int64_t lanes);
  Value multiplyAdd(Value lhs, Value rhs, Value total);
  void store(ValueRange totals, bool isPartial, bool adds);

  Emitter &b;
  const PanelProduct &product;
  Index firstRow;
  int64_t rows;
  Type element;
  int64_t width, vectors;
  /// The elements of an operand in each lane.
  int64_t group;
  VectorType type;
};
} // namespace

/// A pair of bf16 is one i32.
Value Tile::load(Value buffer, Index position, int64_t lanes) {
  Value loaded = vector::LoadOp::create(
      b, VectorType::get(lanes * group, getElementTypeOrSelf(buffer)), buffer,
      position.get(b));
  if (group == 1)
    return loaded;
  return vector::BitCastOp::create(b, VectorType::get(lanes, b.getI32Type()),
                                   loaded);
}

Value Tile::multiplyAdd(Value lhs, Value rhs, Value total) {
  if (group == 1)
    return vector::FMAOp::create(b, lhs, rhs, total);
  if (b.machine.hasPairProduct) {
    auto halves = [&](Value pairs) -> Value {
      return LLVM::BitcastOp::create(
          b, VectorType::get(2 * width, b.getBF16Type()), pairs);
    };
    return LLVM::CallIntrinsicOp::create(
               b, type, b.getStringAttr("llvm.x86.avx512bf16.dpbf16ps.512"),
               ValueRange{total, halves(lhs), halves(rhs)})
        .getResult(0);
  }
  for (bool isHigh : {true, false}) {
    auto widen = [&](Term pairs) {
      return (isHigh ? pairs & -0x10000 : pairs << 16)
          .convert<arith::BitcastOp>(element);
    };
    total = vector::FMAOp::create(b, widen({b, lhs}), widen({b, rhs}), total);
  }
  return total;
}

/// Adds the outer product of column `index` of A and row `depth` of the panel.
Values Tile::step(ArrayRef<Index> starts, Index index, Index depth,
                  ValueRange totals) {
  Index position = product.panelOffset + depth * product.panelWidth;
  Values columns, updated;
  for (int64_t vector = 0; vector < vectors; ++vector)
    columns.push_back(
        load(product.panel, position + vector * width * group, width));
  for (Index start : starts) {
    Value lane =
        vector::ExtractOp::create(b, load(product.lhs, start + index, 1), 0);
    Value factor = vector::BroadcastOp::create(b, columns[0].getType(), lane);
    for (Value column : columns)
      updated.push_back(multiplyAdd(factor, column, totals[updated.size()]));
  }
  return updated;
}

void Tile::store(ValueRange totals, bool isPartial, bool adds) {
  for (int64_t vector = 0; vector < vectors; ++vector) {
    Lanes lanes =
        b.getLanes(width, isPartial ? product.columns - vector * width : width);
    for (int64_t row = 0; row < rows; ++row) {
      Index position = product.resultOffset +
                       (firstRow + row) * product.resultStride + vector * width;
      Term total(b, totals[row * vectors + vector]);
      if (adds)
        total =
            total + Term(b, loadVector(b, product.result, position, 1, lanes));
      storeVector(b, total, product.result, position, 1, lanes);
    }
  }
}

void Tile::emit(Index ahead, Index pace) {
  Indices starts;
  for (int64_t row = 0; row < rows; ++row)
    starts.push_back(product.lhsOffset +
                     Index(b, memref::LoadOp::create(b, product.rowStarts,
                                                     (firstRow + row).get(b))
                                  .getResult()));
  Values zeros(rows * vectors, makeConstant(b, type, 0));
  Values totals =
      b.loop(0, product.runs, 1, zeros, [&](Index run, ValueRange sofar) {
        Indices runStarts = llvm::map_to_vector<4>(starts, [&](Index start) {
          return start + run * product.runStride;
        });
        Index first = run * product.runLength;
        return b.loop(0, product.runLength, group, sofar,
                      [&](Index index, ValueRange now) {
                        Index depth = first + index;
                        b.prefetch(product.panel, ahead + depth * pace);
                        return step(runStarts, index, depth, now);
                      });
      });

  auto storeAs = [&](bool isPartial) {
    b.branch(
        compare(b, ne, product.adds, 0),
        [&] { store(totals, isPartial, true); },
        [&] { store(totals, isPartial, false); });
  };
  b.branch(
      compare(b, eq, product.columns, product.panelWidth),
      [&] { storeAs(false); }, [&] { storeAs(true); });
}

/// `product` is the function's arguments, but for what it is specialized to.
static void emitBody(Emitter &b, const PanelProduct &product) {
  // The tiles share out the fetching of the next panel, so that it never waits.
  Index whole = product.rows / kTileRows, rest = product.rows % kTileRows;
  Index pace =
      ceilDiv(product.panelWidth, max(ceilDiv(product.rows, kTileRows), 1));
  Index share = product.runs * product.runLength * pace;
  Index last = product.nextPanelOffset +
               product.runs * product.runLength * product.panelWidth - share;
  auto emitTile = [&](Index number, int64_t rows) {
    Tile(b, product, number * kTileRows, rows)
        .emit(min(product.nextPanelOffset + number * share, last), pace);
  };
  b.loop(whole, [&](Index number) { emitTile(number, kTileRows); });
  for (int64_t rows = 1; rows < kTileRows; ++rows)
    b.branch(compare(b, eq, rest, rows), [&] { emitTile(whole, rows); });
}

void PanelProduct::emit(Emitter &b) const {
  SmallVector<Value> operands;
  for (const Value *buffer : getBuffers(*this))
    operands.push_back(*buffer);
  for (const Index *index : getIndices(*this))
    operands.push_back(index->get(b));

  bool isFull = columns.is(panelWidth);
  std::string name =
      llvm::formatv("panel_product_{0}x{1}{2}", getElementTypeOrSelf(panel),
                    panelWidth, isFull ? "" : "_masked");
  auto function = b.symbols.lookup<kernel::FuncOp>(name);
  if (!function) {
    OpBuilder::InsertionGuard guard(b);
    function = b.beginFunction(name, TypeRange(ValueRange(operands)));
    PanelProduct inside = *this;
    const BlockArgument *argument = function.getArguments().begin();
    for (Value *buffer : getBuffers(inside))
      *buffer = *argument++;
    for (Index *index : getIndices(inside))
      *index = Index(b, Value(*argument++));
    if (isFull)
      inside.columns = panelWidth;
    bool usesTiles = getElementTypeOrSelf(panel).isBF16() &&
                     b.machine.bf16 == Machine::Bf16::InTiles;
    (usesTiles ? emitMatrixKernel : emitBody)(b, inside);
  }
  kernel::CallOp::create(b, function.getSymName(), operands);
}

} // namespace tenon::cpu
