// The microkernel's innermost part: a few rows of A by one panel of B, with the
// sums in registers.

#include "IntegerDot.h"
#include "Microkernel.h"
#include "Vectorizer.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/X86Vector/X86VectorDialect.h"
#include "tenon/Support/Term.h"

using namespace mlir;
using enum arith::CmpIPredicate;

namespace tenon::cpu {

namespace {
class Tile {
public:
  Tile(Emitter &b, const MicrokernelCall &call, Index firstRow, int64_t rows,
       Index ahead, Index pace)
      : b(b), call(call), firstRow(firstRow), rows(rows), ahead(ahead),
        pace(pace), element(getElementTypeOrSelf(call.result)),
        factor(getElementTypeOrSelf(call.lhs)),
        width(b.machine.vectorBytes / getByteSize(element)),
        vectors(call.panelWidth / width), group(getLaneGroup(factor)),
        zeros(makeConstant(b, VectorType::get(width, element), 0)) {}

  void emit();

private:
  /// Takes some lanes of each row of A, from element `k` of the row on.
  using Step = function_ref<Values(ValueRange lanes, Index k, ValueRange sums)>;

  Values walk(ArrayRef<Index> starts, ValueRange sums, Step step);
  Values addOuterProducts(ValueRange lanes, Index k, ValueRange sums);
  Values undoFlip(ArrayRef<Index> starts);
  Values multiplyBlocks(Index start);
  Value load(Value buffer, Index position, int64_t lanes);
  void prefetch(Index k);
  Value multiplyAdd(Value lhs, Value rhs, Value accumulator);
  Value multiplyAddBf16(Value lhs, Value rhs, Value accumulator);
  void store(ValueRange accumulators, bool isPartial, bool adds);

  Emitter &b;
  const MicrokernelCall &call;
  Index firstRow;
  int64_t rows;
  Index ahead, pace;
  Type element, factor;
  int64_t width, vectors;
  /// The elements of an operand in each lane.
  int64_t group;
  Term zeros;
};
} // namespace

static int64_t countLanes(Value vector) {
  return cast<VectorType>(vector.getType()).getNumElements();
}

/// In the type of A. A lane group is one i32.
Value Tile::load(Value buffer, Index position, int64_t lanes) {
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
void Tile::prefetch(Index k) {
  Value buffer = call.source ? call.source : call.panel;
  int64_t line = kCacheLine / getByteSize(getElementTypeOrSelf(buffer));
  int64_t count = rows < kTileRows - 1 ? call.panelWidth * group : 1;
  Index position = ahead + k * pace;
  for (int64_t offset = 0; offset < count; offset += line)
    b.prefetch(buffer, position + offset);
}

/// `vector.bitcast` would not do: the lowering holds vectors of bf16 as i16.
static Value toHalves(Emitter &b, Value pairs) {
  return LLVM::BitcastOp::create(
      b, VectorType::get(2 * countLanes(pairs), b.getBF16Type()), pairs);
}

/// LLVM gives `bfdot` a lane only of a register that it still takes for bf16.
static Value keepAsBf16(Emitter &b, Value pairs) {
  Value halves = toHalves(b, pairs);
  auto fence = LLVM::CallIntrinsicOp::create(
      b, halves.getType(), b.getStringAttr("llvm.arithmetic.fence"), halves);
  return LLVM::BitcastOp::create(b, pairs.getType(), fence.getResult(0));
}

Value Tile::multiplyAddBf16(Value lhs, Value rhs, Value accumulator) {
  auto halves = [&](Value pairs) { return toHalves(b, pairs); };
  if (b.machine.hasBf16Dot && b.machine.isNeon)
    return LLVM::CallIntrinsicOp::create(
               b, accumulator.getType(),
               b.getStringAttr("llvm.aarch64.neon.bfdot"),
               ValueRange{accumulator, halves(rhs), halves(lhs)})
        .getResult(0);
  if (b.machine.hasBf16Dot)
    return x86vector::DotBF16Op::create(b, accumulator, halves(lhs),
                                        halves(rhs));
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

Value Tile::multiplyAdd(Value lhs, Value rhs, Value accumulator) {
  if (group == 1)
    return vector::FMAOp::create(b, lhs, rhs, accumulator);
  if (group == 4 && b.machine.isNeon)
    return addEqualQuadProducts(b, accumulator, lhs, rhs, call.isLhsUnsigned);
  if (group == 4)
    return addQuadProducts(b, accumulator, lhs, rhs);
  if (element.isInteger())
    return Term(b, accumulator) + multiplyPairs(b, lhs, rhs);
  return multiplyAddBf16(lhs, rhs, accumulator);
}

/// Over all of K. NEON takes a register of each row at a time, while it can.
Values Tile::walk(ArrayRef<Index> starts, ValueRange sums, Step step) {
  bool isByLane = b.machine.isNeon && call.step.is(1) && !factor.isInteger(16);
  return b.loop(0, call.runs, 1, sums, [&](Index run, ValueRange sofar) {
    Indices runStarts = llvm::map_to_vector<4>(
        starts, [&](Index start) { return start + run * call.runStride; });
    Index first = run * call.runLength;
    auto walkPart = [&](Index begin, Index end, int64_t count, ValueRange now) {
      return b.loop(
          begin, end, count * group, now, [&](Index index, ValueRange own) {
            Values lanes;
            for (Index start : runStarts)
              lanes.push_back(load(call.lhs, start + index * call.step, count));
            return step(lanes, first + index, own);
          });
    };
    if (!isByLane)
      return walkPart(0, call.runLength, 1, sofar);
    Index whole = call.runLength / (width * group) * (width * group);
    return walkPart(whole, call.runLength, 1, walkPart(0, whole, width, sofar));
  });
}

/// Of each lane of A's rows, and its row of the panel.
Values Tile::addOuterProducts(ValueRange lanes, Index k, ValueRange sums) {
  prefetch(k);
  Values updated(sums);
  Index position = call.panelOffset + k * call.panelWidth;
  Values held(lanes);
  if (factor.isBF16() && countLanes(lanes.front()) > 1)
    for (Value &row : held)
      row = keepAsBf16(b, row);
  for (int64_t lane = 0; lane < countLanes(lanes.front()); ++lane) {
    Values columns(vectors), factors(rows);
    // NEON holds A's rows and x86 the panel's columns. The other operand is
    // used up one register at a time.
    for (int64_t step = 0; step < rows * vectors; ++step) {
      int64_t row = b.machine.isNeon ? step % rows : step / vectors,
              vector = b.machine.isNeon ? step / rows : step % vectors;
      if (!columns[vector])
        columns[vector] =
            load(call.panel,
                 position + (lane * vectors + vector) * width * group, width);
      if (!factors[row])
        factors[row] = vector::BroadcastOp::create(
            b, columns[0].getType(),
            vector::ExtractOp::create(b, held[row], lane));
      Value &sum = updated[row * vectors + vector];
      sum = multiplyAdd(factors[row], columns[vector], sum);
    }
  }
  return updated;
}

/// The first sums for a flipped panel, whose bytes are all off by 128.
Values Tile::undoFlip(ArrayRef<Index> starts) {
  auto addRows = [&](ValueRange lanes, Index, ValueRange sums) {
    Values updated;
    for (auto [own, sum] : llvm::zip_equal(lanes, sums)) {
      Value quads = own;
      if (countLanes(own) == 1)
        quads = vector::InsertOp::create(
            b, vector::ExtractOp::create(b, own, 0), Value(zeros), 0);
      updated.push_back(multiplyAdd(zeros.likeBits(0x80808080), quads, sum));
    }
    return updated;
  };
  Values sums;
  for (Value parts : walk(starts, Values(rows, zeros), addRows)) {
    Term excess(
        b, vector::ReductionOp::create(b, vector::CombiningKind::ADD, parts));
    sums.append(vectors, vector::BroadcastOp::create(b, zeros.getType(),
                                                     Value(-excess)));
  }
  return sums;
}

/// An accumulator has two rows by two columns, until the end.
Values Tile::multiplyBlocks(Index start) {
  int64_t pairs = (rows + 1) / 2, blocks = 2 * vectors;
  auto step = [&](Index k, ValueRange sofar) {
    prefetch(k);
    Values sums(sofar);
    for (int64_t part = 0; part < kBlockStep; part += kBlockDepth) {
      Values lhs;
      for (int64_t pair = 0; pair < pairs; ++pair)
        lhs.push_back(load(call.lhs,
                           start + k * kTileRows +
                               (part * kTileRows + 2 * pair * kBlockDepth),
                           width));
      for (int64_t block = 0; block < blocks; ++block) {
        Value rhs = load(call.panel,
                         call.panelOffset + k * call.panelWidth +
                             (part * call.panelWidth + block * 2 * kBlockDepth),
                         width);
        for (int64_t pair = 0; pair < pairs; ++pair) {
          Value &sum = sums[pair * blocks + block];
          sum = addBlockProducts(b, sum, lhs[pair], rhs, call.isLhsUnsigned,
                                 call.isPanelUnsigned);
        }
      }
    }
    return sums;
  };
  Values sums = b.loop(0, call.runLength, kBlockStep,
                       Values(pairs * blocks, zeros), step),
         byRows;
  bool isByColumns = call.isPanelUnsigned && !call.isLhsUnsigned;
  for (int64_t row = 0; row < rows; ++row) {
    int64_t first = row % 2 * (isByColumns ? 1 : 2),
            second = first + (isByColumns ? 2 : 1);
    for (int64_t vector = 0; vector < vectors; ++vector) {
      const Value *block = &sums[row / 2 * blocks + 2 * vector];
      byRows.push_back(vector::ShuffleOp::create(
          b, block[0], block[1],
          ArrayRef<int64_t>{first, second, first + 4, second + 4}));
    }
  }
  return byRows;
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

void Tile::emit() {
  Indices starts;
  for (int64_t row = 0; row < rows; ++row)
    starts.push_back(call.lhsOffset +
                     Index(b, memref::LoadOp::create(b, call.rowStarts,
                                                     (firstRow + row).get(b))
                                  .getResult()));
  Values accumulators(rows * vectors, zeros);
  if (factor.isInteger(8) &&
      flipsPanel(b.machine, call.isLhsUnsigned, call.isPanelUnsigned))
    accumulators = undoFlip(starts);
  accumulators = multipliesInBlocks(b.machine, factor)
                     ? multiplyBlocks(starts.front())
                     : walk(starts, accumulators,
                            [&](ValueRange lanes, Index k, ValueRange sums) {
                              return addOuterProducts(lanes, k, sums);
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

void emitRegisterTile(Emitter &b, const MicrokernelCall &call, Index firstRow,
                      int64_t rows, Index ahead, Index pace) {
  Tile(b, call, firstRow, rows, ahead, pace).emit();
}

} // namespace tenon::cpu
