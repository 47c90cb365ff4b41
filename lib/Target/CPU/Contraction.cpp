#include "Contraction.h"

#include "Microkernel.h"
#include "Stages.h"
#include "Tiling.h"
#include "Vectorizer.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cpu {

/// A longer reduction is cut in blocks, whose panels stay in the L2 cache.
static constexpr int64_t kMaxPanelBytes = 128 << 10;
/// A register tile takes at least this many steps to be worth its stores.
static constexpr int64_t kMinDepth = 128;

Contraction::Contraction(const Emitter &b, const Stage &stage)
    : lhs(stage.getFactor(0)), rhs(stage.getFactor(1)),
      column(stage.parallelCount - 1) {
  firstRow =
      column -
      getRowLoopCount(
          ArrayRef(getRhs(stage).strides).take_front(stage.parallelCount));
  Type element = stage.output.getElementType();
  int64_t width = b.machine.vectorBytes / getByteSize(element);
  panelWidth = std::min<int64_t>(
      width * (b.machine.vectorRegisters / 8),
      llvm::PowerOf2Ceil(std::max(estimate(stage.sizes[column]), width)));

  // The microkernel walks two loops, the inner one through adjacent elements.
  ArrayRef<Index> depths = stage.getReductionSizes();
  const View &view = stage.inputs[lhs];
  packsLhs =
      view.getElementType() != element || !view.strides.back().is(1) ||
      (depths.size() > 1 && !product(depths.drop_back()).getConstant()) ||
      (depths.size() > 2 && estimate(depths.take_back(2)) < kMinDepth);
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
  return product(getPackedSizes(stage)) * product(stage.getReductionSizes());
}

/// Its column stride holds for the first column of each panel.
View Contraction::getPackedView(const Stage &stage, Value buffer) const {
  Indices sizes = getPackedSizes(stage);
  View view{buffer, 0, getDenseStrides(sizes)};
  Index depth = product(stage.getReductionSizes());
  for (auto [size, stride] : llvm::zip(sizes, view.strides))
    stride = size.is(1) ? 0 : stride * depth;
  for (Index stride : getDenseStrides(stage.getReductionSizes()))
    view.strides.push_back(stride * panelWidth);
  return view;
}

void Contraction::usePacked(Stage &stage, Value buffer) {
  stage.inputs[rhs] = getPackedView(stage, buffer);
  isPacked = true;
}

/// `panel` has one point of the batch, and a panel's columns or fewer.
void Contraction::packPanel(Emitter &b, const Stage &panel, Value buffer,
                            Index offset) const {
  Indices sizes(panel.getReductionSizes());
  sizes.push_back(panelWidth);
  View to{buffer, offset, getDenseStrides(sizes)};
  // Spare columns are multiplied too, and a stray denormal would be slow.
  b.branch(
      compare(b, arith::CmpIPredicate::ne, panel.sizes[column], panelWidth),
      [&] {
        Value zeros = makeConstant(
            b, VectorType::get(panelWidth, to.getElementType()), 0);
        b.loop(product(panel.getReductionSizes()), [&](Index depth) {
          storeVector(b, zeros, buffer, offset + depth * panelWidth, 1,
                      {panelWidth, panelWidth});
        });
      });
  sizes.back() = panel.sizes[column];
  const View &source = getRhs(panel);
  View from{source.buffer, source.offset,
            Indices(llvm::drop_begin(source.strides, panel.parallelCount))};
  from.strides.push_back(source.strides[column]);
  emitCopy(b, sizes, from, to);
}

void Contraction::emitPacking(Emitter &b, const Stage &stage,
                              Value buffer) const {
  Indices sizes = getPackedSizes(stage), tile(sizes.size(), 1);
  sizes.back() = stage.sizes[column];
  tile.back() = panelWidth;
  Stage whole = stage;
  whole.output = getPackedView(stage, buffer);
  forTiles(b, sizes, tile, product(stage.getReductionSizes()) * panelWidth,
           [&](const Box &box) {
             Stage panel = box.cut(whole);
             packPanel(b, panel, buffer, panel.output.offset);
           });
}

/// A dense copy of the block's rows.
View Contraction::packRows(Emitter &b, const Stage &block) const {
  Indices sizes = block.sizes;
  sizes[column] = 1;
  View rows{b.allocateScratch(block.output.getElementType(), product(sizes)), 0,
            getDenseStrides(sizes)};
  emitCopy(b, sizes, block.inputs[lhs], rows);
  return rows;
}

/// `block` has one point of the batch.
void Contraction::emitBlock(Emitter &b, const Stage &block, Index adds) const {
  View left = packsLhs ? packRows(b, block) : block.inputs[lhs];
  Indices depths(block.getReductionSizes());
  Indices depthStrides(llvm::drop_begin(left.strides, block.parallelCount));
  Index depth = product(depths);
  if (packsLhs || depths.size() == 1) {
    depths = {1, depth};
    depthStrides = {0, 1};
  }

  ArrayRef<Index> rowSizes =
      ArrayRef(block.sizes).slice(firstRow, column - firstRow);
  Index rows = product(rowSizes);
  Value rowStarts = b.allocateScratch(b.getIndexType(), rows);
  View rowView{
      {},
      left.offset,
      Indices(ArrayRef(left.strides).slice(firstRow, rowSizes.size()))};
  b.loops(rowSizes, [&](const Indices &row) {
    memref::StoreOp::create(b, rowView.locate(row).get(b), rowStarts,
                            linearize(row, rowSizes).get(b));
  });

  Value panels = isPacked ? getRhs(block).buffer
                          : b.allocateScratch(block.output.getElementType(),
                                              depth * panelWidth);
  ArrayRef<Index> outer = ArrayRef(depths).drop_back(2);
  Index runs = depths[outer.size()], runLength = depths.back();
  View outerView{{}, 0, Indices(ArrayRef(depthStrides).drop_back(2))};
  b.blocks(block.sizes[column], panelWidth, [&](Index begin, Index columns) {
    Stage panel = block.slice(column, begin, columns);
    Index start = isPacked ? getRhs(panel).offset : 0;
    Index next = isPacked ? getRhs(panel).strides[column] * panelWidth : 0;
    if (!isPacked)
      packPanel(b, panel, panels, 0);
    b.loops(outer, [&](const Indices &point) {
      Index number = linearize(point, outer);
      Index offset = start + number * runs * runLength * panelWidth;
      PanelProduct{.lhs = left.buffer,
                   .rowStarts = rowStarts,
                   .lhsOffset = outerView.locate(point),
                   .rows = rows,
                   .runs = runs,
                   .runStride = depthStrides[outer.size()],
                   .runLength = runLength,
                   .panel = panels,
                   .panelOffset = offset,
                   .panelWidth = panelWidth,
                   .nextPanelOffset = offset + next,
                   .result = panel.output.buffer,
                   .resultOffset = panel.output.offset,
                   .resultStride =
                       rowSizes.empty() ? 0 : panel.output.strides[column - 1],
                   .columns = columns,
                   .adds = adds + number}
          .emit(b);
    });
  });
}

void Contraction::emit(Emitter &b, const Stage &stage) const {
  b.loops(
      ArrayRef(stage.sizes).take_front(firstRow), [&](const Indices &point) {
        Stage matrix = stage;
        for (auto [loop, index] : llvm::enumerate(point))
          matrix = matrix.slice(loop, index, 1);

        unsigned first = stage.parallelCount;
        Index length = stage.sizes[first];
        Index rowBytes = product(stage.getReductionSizes().drop_front()) *
                         panelWidth *
                         getByteSize(stage.output.getElementType());
        Index block = getEvenBlock(length, kMaxPanelBytes / max(rowBytes, 1));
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
