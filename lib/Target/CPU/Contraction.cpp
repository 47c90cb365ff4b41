#include "Contraction.h"

#include "Microkernel.h"
#include "Stages.h"
#include "Tiling.h"
#include "Vectorizer.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cpu {

/// A long K is cut in blocks, such that this many of their panels fit in the L2
/// cache.
static constexpr int64_t kPanelsInCache = 4;
/// A register tile takes at least this many steps to be worth its stores.
static constexpr int64_t kMinRunLength = 128;
/// A transposed left operand with up to this stride along K is read in place,
/// as a slice of it then fits in the L1 cache.
static constexpr int64_t kMaxLhsStep = 32;
/// Up to this many rows do not pay for transposing the right operand, if K is
/// so long that adding up the lanes of a dot product costs little.
static constexpr int64_t kMaxDotRows = 24;
static constexpr int64_t kMinDotLength = 256;
/// Up to this many rows each widen a narrow panel as they read it. More share a
/// widened copy.
static constexpr int64_t kMaxWideningRows = 2 * kTileRows;

namespace {
/// The reduction loops as one operand sees them, with neighbours merged where
/// it walks them as one.
struct ReductionLoops {
  Indices sizes, strides;

  ReductionLoops(const Stage &stage, const View &view) {
    for (auto [size, stride] : llvm::drop_begin(
             llvm::zip(stage.sizes, view.strides), stage.parallelCount)) {
      if (!sizes.empty() && size.getConstant() && stride.getConstant() &&
          strides.back().is(size * stride)) {
        sizes.back() = sizes.back() * size;
        strides.back() = stride;
      } else {
        sizes.push_back(size);
        strides.push_back(stride);
      }
    }
  }
};
} // namespace

static Type chooseFactorType(const Machine &machine, const View &lhs,
                             const View &rhs, Type sum) {
  if (sum.isInteger()) {
    bool takesBytes = machine.int8 == Machine::Int8::InQuads
                          ? lhs.isUnsigned && !rhs.isUnsigned
                          : machine.int8 != Machine::Int8::InPairs;
    return IntegerType::get(sum.getContext(), takesBytes ? 8 : 16);
  }
  return machine.bf16 != Machine::Bf16::AsF32 && sum.isF32() &&
                 lhs.getElementType().isBF16() && rhs.getElementType().isBF16()
             ? lhs.getElementType()
             : sum;
}

Contraction::Contraction(const Emitter &b, const Stage &stage)
    : lhs(stage.getFactor(0)), rhs(stage.getFactor(1)),
      column(stage.parallelCount - 1) {
  firstRow =
      column -
      getRowLoopCount(
          ArrayRef(getRhs(stage).strides).take_front(stage.parallelCount));
  Type element = stage.getOutput().getElementType();
  panelWidth = choosePanelWidth(b, element, stage.sizes[column]);
  factor =
      chooseFactorType(b.machine, stage.inputs[lhs], getRhs(stage), element);
  packed = factor.isF64() ? factor : getRhs(stage).getElementType();
  paddingUnit = getLaneGroup(factor);
  if (multipliesInTiles(b.machine, factor)) {
    panelWidth = kMatrixBlock;
    paddingUnit = kCacheLine / getByteSize(factor);
  }
  bool usesBlocks = multipliesInBlocks(b.machine, factor);
  if (usesBlocks)
    paddingUnit = kBlockStep;
  flipsRhs =
      factor.isInteger(8) && flipsPanel(b.machine, stage.inputs[lhs].isUnsigned,
                                        getRhs(stage).isUnsigned);

  // The microkernel walks two loops, the inner one through adjacent elements.
  const View &view = stage.inputs[lhs];
  ReductionLoops loops(stage, view);
  ArrayRef<Index> lengths = loops.sizes;
  // AMX reads whole tiles, and a lane group must lie within a row.
  bool needsPadding =
      usesMatrixTiles() || usesBlocks ||
      (paddingUnit > 1 && (product(lengths).getConstant().value_or(0) == 0 ||
                           !lengths.back().isMultipleOf(paddingUnit)));
  bool isNearlyDense =
      paddingUnit == 1 && lengths.size() == 1 &&
      uint64_t(view.strides.back().getConstant().value_or(-1)) <= kMaxLhsStep;
  packsLhs =
      view.getElementType() != factor || needsPadding ||
      !(view.strides.back().is(1) || isNearlyDense) ||
      (lengths.size() > 1 && !product(lengths.drop_back()).getConstant()) ||
      (lengths.size() > 2 && estimate(lengths.take_back(2)) < kMinRunLength);
}

int64_t Contraction::getTileRows() const {
  return usesMatrixTiles() ? kMatrixBlock : kTileRows;
}

Index Contraction::getPackedK(const Stage &stage) const {
  Index k = product(stage.getReductionSizes());
  return paddingUnit == 1 ? k : roundUp(max(k, 1), paddingUnit);
}

/// The parallel sizes of the packed operand, which has whole panels.
Indices Contraction::getPackedSizes(const Stage &stage) const {
  Indices sizes(stage.getParallelSizes());
  for (auto [size, stride] : llvm::zip(sizes, getRhs(stage).strides))
    size = stride.is(0) ? 1 : size;
  sizes.back() = roundUp(stage.sizes[column], panelWidth);
  return sizes;
}

Index Contraction::getPackedCount(const Stage &stage) const {
  return product(getPackedSizes(stage)) * getPackedK(stage);
}

/// The view of the packed operand. Its stride along N is right only for the
/// first column of each panel.
View Contraction::getPackedView(const Stage &stage, Value buffer) const {
  Indices sizes = getPackedSizes(stage);
  View view{buffer, 0, getDenseStrides(sizes), getRhs(stage).isUnsigned};
  Index k = getPackedK(stage);
  for (auto [size, stride] : llvm::zip(sizes, view.strides))
    stride = size.is(1) ? 0 : stride * k;
  for (Index stride : getDenseStrides(stage.getReductionSizes()))
    view.strides.push_back(stride * panelWidth);
  return view;
}

void Contraction::usePacked(Stage &stage, Value buffer) {
  stage.inputs[rhs] = getPackedView(stage, buffer);
  isPacked = true;
}

static void storeZeros(Emitter &b, Value buffer, Index position,
                       int64_t count) {
  Type element = getRegisterType(getElementTypeOrSelf(buffer));
  storeVector(b, makeConstant(b, VectorType::get(count, element), 0), buffer,
              position, 1, {count, count});
}

void Contraction::interleaveRows(Emitter &b, Value buffer, Index offset,
                                 Index rows) const {
  int64_t group = multipliesInBlocks(b.machine, factor) ? kBlockDepth
                                                        : getLaneGroup(factor);
  b.loop(rows / group, [&](Index number) {
    Index position = offset + number * group * panelWidth;
    Values parts;
    for (int64_t row = 0; row < group; ++row)
      parts.push_back(
          vector::LoadOp::create(b, VectorType::get(panelWidth, packed), buffer,
                                 (position + row * panelWidth).get(b)));
    for (int64_t half = group / 2; half > 0; half /= 2)
      for (int64_t row = 0; row < half; ++row)
        parts[row] =
            vector::InterleaveOp::create(b, parts[row], parts[row + half]);
    if (flipsRhs)
      parts.front() = Term(b, parts.front()) ^ 0x80;
    vector::StoreOp::create(b, parts.front(), buffer, position.get(b));
  });
}

/// `panel` has one point of the batch, and a panel's columns or fewer.
void Contraction::packPanel(Emitter &b, const Stage &panel, Value buffer,
                            Index offset) const {
  Indices sizes(panel.getReductionSizes());
  sizes.push_back(panelWidth);
  View to{buffer, offset, getDenseStrides(sizes)};
  // Spare columns and rows are multiplied too, and a stray denormal would be
  // slow.
  Index k = getPackedK(panel);
  Index first = select(
      b, compare(b, arith::CmpIPredicate::eq, panel.sizes[column], panelWidth),
      product(panel.getReductionSizes()), 0);
  if (!first.is(k))
    b.loop(k - first, [&](Index row) {
      storeZeros(b, buffer, offset + (first + row) * panelWidth, panelWidth);
    });
  sizes.back() = panel.sizes[column];
  const View &source = getRhs(panel);
  View from{source.buffer, source.offset,
            Indices(llvm::drop_begin(source.strides, panel.parallelCount)),
            source.isUnsigned};
  from.strides.push_back(source.strides[column]);
  emitCopy(b, sizes, from, to);
  if (paddingUnit > 1)
    interleaveRows(b, buffer, offset, k);
}

void Contraction::emitPacking(Emitter &b, const Stage &stage,
                              Value buffer) const {
  Indices sizes = getPackedSizes(stage), tile(sizes.size(), 1);
  sizes.back() = stage.sizes[column];
  tile.back() = panelWidth;
  Stage whole = stage;
  whole.outputs = {getPackedView(stage, buffer)};
  forTiles(b, sizes, tile, product(stage.getReductionSizes()) * panelWidth,
           [&](const Box &box) {
             Stage panel = box.cut(whole);
             packPanel(b, panel, buffer, panel.getOutput().offset);
           });
}

/// A copy of `count` dense rows of `k` bytes, as I8MM's microkernel reads them.
/// With an odd count the last pair has a row of no meaning.
static Value interleaveTiles(Emitter &b, Value rows, Index count, Index k) {
  constexpr int64_t pairs = kTileRows / 2;
  auto type = VectorType::get(kBlockStep, b.getI8Type());
  Value tiles = b.allocateScratch(b.getI8Type(), roundUp(count, kTileRows) * k);
  b.loops({ceilDiv(count, 2), k / kBlockStep}, [&](const Indices &at) {
    Index step = at[1] * kBlockStep, source = at[0] * 2 * k + step;
    Index target = (at[0] / pairs * k + step) * kTileRows +
                   at[0] % pairs * 2 * kBlockDepth;
    Value upper = vector::LoadOp::create(b, type, rows, source.get(b));
    Value lower = vector::LoadOp::create(b, type, rows, (source + k).get(b));
    for (int64_t part = 0; part < kBlockStep; part += kBlockDepth) {
      SmallVector<int64_t> order;
      for (int64_t start : {part, kBlockStep + part})
        llvm::append_range(order, llvm::seq(start, start + kBlockDepth));
      vector::StoreOp::create(b,
                              vector::ShuffleOp::create(b, upper, lower, order),
                              tiles, (target + part * kTileRows).get(b));
    }
  });
  return tiles;
}

/// A copy of the block's rows, each of which is dense.
View Contraction::packRows(Emitter &b, const Stage &block) const {
  Indices sizes = block.sizes;
  sizes[column] = 1;
  Index k = getPackedK(block), pitch = k,
        count = product(ArrayRef(sizes).take_front(column));
  // An odd number of cache lines keeps the rows of an AMX tile in different
  // sets.
  if (usesMatrixTiles())
    pitch = k / (2 * paddingUnit) * (2 * paddingUnit) + paddingUnit;
  View rows{b.allocateScratch(factor, roundUp(count, getTileRows()) * pitch), 0,
            getDenseStrides(ArrayRef(sizes).take_front(column + 1))};
  for (Index &stride : rows.strides)
    stride = stride * pitch;
  rows.strides.append(getDenseStrides(block.getReductionSizes()));
  if (paddingUnit > 1 && !k.is(product(block.getReductionSizes())))
    b.loop(count, [&](Index row) {
      storeZeros(b, rows.buffer, row * pitch + k - paddingUnit, paddingUnit);
    });
  emitCopy(b, sizes, block.inputs[lhs], rows);
  if (multipliesInBlocks(b.machine, factor))
    rows.buffer = interleaveTiles(b, rows.buffer, count, k);
  return rows;
}

/// `longest` bounds the K of the call.
void Contraction::callOnPanel(Emitter &b, MicrokernelCall call,
                              Index longest) const {
  if (!factor.isF32() || getElementTypeOrSelf(call.panel) == factor)
    return call.emit(b);
  auto widenFirst = [&] {
    MicrokernelCall wide = call;
    wide.source = call.panel;
    wide.panel = b.allocateScratch(factor, longest * panelWidth);
    wide.panelOffset = 0;
    wide.isPanelUnsigned = false;
    emitCopy(b, {call.runs * call.runLength * panelWidth},
             {call.panel, call.panelOffset, {1}, call.isPanelUnsigned},
             {wide.panel, 0, {1}});
    wide.emit(b);
  };
  b.branch(
      compare(b, arith::CmpIPredicate::sle, call.rows, kMaxWideningRows),
      [&] { call.emit(b); }, widenFirst);
}

/// `block` has one point of the batch.
void Contraction::emitBlock(Emitter &b, const Stage &block, Index adds) const {
  View left = packsLhs ? packRows(b, block) : block.inputs[lhs];
  auto [lengths, reductionStrides] = ReductionLoops(block, left);
  Index k = getPackedK(block);
  if (packsLhs || lengths.size() == 1) {
    lengths = {1, k};
    reductionStrides = {packsLhs ? left.strides[column] : 0,
                        packsLhs ? 1 : left.strides.back()};
  }

  ArrayRef<Index> rowSizes =
      ArrayRef(block.sizes).slice(firstRow, column - firstRow);
  Index rows = product(rowSizes);
  Value rowStarts = listRowStarts(
      b, rowSizes, ArrayRef(left.strides).slice(firstRow, rowSizes.size()));

  Value panels = isPacked ? getRhs(block).buffer
                          : b.allocateScratch(paddingUnit > 1 ? packed : factor,
                                              k * panelWidth);
  ArrayRef<Index> outer = ArrayRef(lengths).drop_back(2);
  Index runs = lengths[outer.size()], runLength = lengths.back();
  View outerView{
      {}, left.offset, Indices(ArrayRef(reductionStrides).drop_back(2))};
  Index slice = runLength;
  Indices counts(outer);
  counts.push_back(1);
  if (runs.is(1) && factor.isF32()) {
    // The nearest count, since each slice costs a pass over the results.
    slice = max(
        ceilDiv(runLength,
                max((runLength + (kSliceLength / 2 - 1)) / kSliceLength, 1)),
        1);
    counts.back() = max(ceilDiv(runLength, slice), 1);
  }
  // Each call of AMX's microkernel configures the tile registers anew.
  Index callColumns = isPacked && usesMatrixTiles()
                          ? max(block.sizes[column], 1)
                          : Index(panelWidth);
  b.blocks(block.sizes[column], callColumns, [&](Index begin, Index columns) {
    Stage panel = block.slice(column, begin, columns);
    Index start = isPacked ? getRhs(panel).offset : 0;
    Index next = isPacked ? getRhs(panel).strides[column] * panelWidth : 0;
    if (!isPacked)
      packPanel(b, panel, panels, 0);
    b.loops(counts, [&](const Indices &point) {
      ArrayRef<Index> outerPoint = ArrayRef(point).drop_back();
      Index first = point.back() * slice;
      Index length = Emitter::getExtent(runLength, slice, first);
      Index offset =
          start + (linearize(outerPoint, outer) * runs * runLength + first) *
                      panelWidth;
      Index number = linearize(point, counts);
      Value isLast =
          compare(b, arith::CmpIPredicate::eq, number + 1, product(counts));
      MicrokernelCall call{
          .lhs = left.buffer,
          .rowStarts = rowStarts,
          .lhsOffset =
              outerView.locate(outerPoint) + first * reductionStrides.back(),
          .rows = rows,
          .runs = runs,
          .runStride = reductionStrides[outer.size()],
          .runLength = length,
          .step = reductionStrides.back(),
          .panel = panels,
          .panelOffset = offset,
          .panelWidth = panelWidth,
          .nextPanelOffset = select(b, isLast, start + next,
                                    offset + runs * length * panelWidth),
          .result = panel.getOutput().buffer,
          .resultOffset = panel.getOutput().offset,
          .resultStride =
              rowSizes.empty() ? 0 : panel.getOutput().strides[column - 1],
          .columns = columns,
          .adds = adds + number,
          .isLhsUnsigned = factor.isInteger(8) && block.inputs[lhs].isUnsigned,
          .isPanelUnsigned = getElementTypeOrSelf(panels).isInteger() &&
                             getRhs(block).isUnsigned};
      callOnPanel(b, call, runs * slice);
    });
  });
}

void Contraction::emitDotProducts(Emitter &b, const Stage &stage) const {
  // The accumulators, and a vector of each row and column, fit in the
  // registers.
  int64_t side = b.machine.vectorRegisters > 16 ? 4 : 3;
  int64_t rows =
      getEvenBlock(stage.sizes[column - 1], side).getConstant().value_or(side);
  SmallVector<int64_t> group(stage.parallelCount, 1);
  group[column - 1] = rows;
  group[column] = rows < side ? 4 : side;
  // The right operand's rows stay in the L1 cache while the left one's pass.
  b.blocks(stage.sizes[column], group[column], [&](Index begin, Index count) {
    reduceAlongLanes(b, stage.slice(column, begin, count), column + 1, group);
  });
}

void Contraction::emit(Emitter &b, const Stage &stage) const {
  auto isKMajor = [](const View &view) { return view.strides.back().is(1); };
  ArrayRef<Index> lengths = stage.getReductionSizes();
  if (isPacked || firstRow == column || lengths.size() != 1 ||
      estimate(lengths) < kMinDotLength ||
      !llvm::all_of(stage.inputs, isKMajor))
    return emitPanels(b, stage);
  Index rows =
      product(ArrayRef(stage.sizes).slice(firstRow, column - firstRow));
  b.branch(
      compare(b, arith::CmpIPredicate::sle, rows, kMaxDotRows),
      [&] { emitDotProducts(b, stage); }, [&] { emitPanels(b, stage); });
}

void Contraction::emitPanels(Emitter &b, const Stage &stage) const {
  b.loops(
      ArrayRef(stage.sizes).take_front(firstRow), [&](const Indices &point) {
        Stage matrix = stage;
        for (auto [loop, index] : llvm::enumerate(point))
          matrix = matrix.slice(loop, index, 1);

        // Padding would fall inside a reduction that is cut.
        if (paddingUnit > 1)
          return emitBlock(b, matrix, 0);
        unsigned first = stage.parallelCount;
        Index length = stage.sizes[first];
        Index rowBytes = product(stage.getReductionSizes().drop_front()) *
                         panelWidth *
                         getByteSize(stage.getOutput().getElementType());
        Index block = getEvenBlock(length, b.machine.l2Bytes / kPanelsInCache /
                                               max(rowBytes, 1));
        // A copy of the rows stays in the L2 cache too.
        if (packsLhs) {
          Index rows =
              product(ArrayRef(stage.sizes).slice(firstRow, column - firstRow));
          Index columnBytes = max(rowBytes / panelWidth * rows, 1);
          block = getEvenBlock(length,
                               min(block, b.machine.l2Bytes / 2 / columnBytes));
        }
        // An empty reduction still has zeros to store.
        b.loop(max(ceilDiv(length, block), 1), [&](Index number) {
          Index begin = number * block;
          emitBlock(b,
                    matrix.slice(first, begin,
                                 Emitter::getExtent(length, block, begin)),
                    number);
        });
      });
}

} // namespace tenon::cpu
