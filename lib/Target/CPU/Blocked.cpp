// A step factorizes a strip of columns in a transposed copy, on one thread.
// Each panel of the columns to its right is then a task: a small triangular
// solve, and a matmul that updates the rows below.

#include "Blocked.h"

#include "Microkernel.h"
#include "Tiling.h"
#include "Unblocked.h"
#include "Vectorizer.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tenon::cpu {

/// The columns of a strip, which are the K of the updates.
static constexpr int64_t kStripWidth = 32;

Blocked::Blocked(Emitter &b, Type element, bool usesThreads)
    : b(b), element(element), usesThreads(usesThreads),
      width(b.machine.vectorBytes / getByteSize(element)), panelWidth(width) {}

Blocked::Factor Blocked::prepare(const View &matrix, Index rows) {
  return {matrix, listRowStarts(b, rows, matrix.strides[0])};
}

void Blocked::multiply(const Factor &lhs, Index rows, Index depth, Value panel,
                       const View &result, Index columns, bool adds) {
  MicrokernelCall{.lhs = lhs.view.buffer,
                  .rowStarts = lhs.rowStarts,
                  .lhsOffset = lhs.view.offset,
                  .rows = rows,
                  .runs = 1,
                  .runLength = depth,
                  .step = lhs.view.strides[1],
                  .panel = panel,
                  .panelWidth = panelWidth,
                  .result = result.buffer,
                  .resultOffset = result.offset,
                  .resultStride = result.strides[0],
                  .columns = columns,
                  .adds = adds}
      .emit(b);
}

void Blocked::forPanels(Index begin, Index end, Index rows,
                        function_ref<void(Index, Index)> body) {
  auto shift = [&](Index first, Index count) { body(begin + first, count); };
  if (!usesThreads)
    return b.blocks(end - begin, panelWidth, shift);
  forTiles(b, end - begin, Index(panelWidth),
           rows * (panelWidth * kStripWidth / 4),
           [&](const Box &box) { shift(box.begin[0], box.extent[0]); });
}

Value Blocked::pack(const View &source, Index rows, Index columns,
                    bool negates) {
  Value panel = b.allocateScratch(element, rows * panelWidth);
  b.loop(rows, [&](Index row) {
    for (int64_t first = 0; first < panelWidth; first += width) {
      Term own(b, loadVector(b, source.buffer, source.locate({row, first}), 1,
                             b.getLanes(width, min(columns - first, width))));
      storeVector(b, negates ? -own : own, panel, row * panelWidth + first, 1,
                  {width, width});
    }
  });
  return panel;
}

/// Solves `block` in place, and returns a panel of the negated solution.
Value Blocked::solveDiagonalBlock(const View &lower, const View &block,
                                  Index rows, Index columns, bool isUnit) {
  Unblocked scalars(b, element, Unblocked::Across::Rows);
  Value panel = pack(block, rows, columns, /*negates=*/true);
  auto loadRow = [&](Index row) {
    Values vectors;
    for (int64_t first = 0; first < panelWidth; first += width)
      vectors.push_back(
          loadVector(b, panel, row * panelWidth + first, 1, {width, width}));
    return vectors;
  };
  b.loop(rows, [&](Index row) {
    Values rests =
        b.loop(0, row, 1, loadRow(row), [&](Index k, ValueRange sofar) {
          Term factor = -scalars.get(lower, row, k);
          Values next = loadRow(k);
          for (auto [solved, rest] : llvm::zip(next, sofar))
            solved = Term(b, rest).addProduct(factor, {b, solved});
          return next;
        });
    for (auto [number, rest] : llvm::enumerate(rests)) {
      Term solved(b, rest);
      if (!isUnit)
        solved = solved / scalars.get(lower, row, row);
      int64_t first = int64_t(number) * width;
      storeVector(b, solved, panel, row * panelWidth + first, 1,
                  {width, width});
      storeVector(b, solved.like(0) - solved, block.buffer,
                  block.locate({row, first}), 1,
                  b.getLanes(width, min(columns - first, width)));
    }
  });
  return panel;
}

/// Makes a strip's swaps in whole rows, and counts its pivots from row 0.
void Blocked::swapRows(const View &matrix, Index columns, Index first,
                       Index count, const View &pivots) {
  forRange(b, first, first + count, [&](Index row) {
    Value place = pivots.locate({0, row}).get(b);
    Index other =
        first + toRow(b, memref::LoadOp::create(b, pivots.buffer, place));
    memref::StoreOp::create(b,
                            Term(b, other.get(b))
                                .convert<arith::IndexCastOp>(b.getI32Type())
                                .convert<arith::SIToFPOp>(element),
                            pivots.buffer, place);
    b.vectors(columns, width, [&](Index column, const Lanes &lanes) {
      Index here = matrix.locate({row, column}),
            there = matrix.locate({other, column});
      Value own = loadVector(b, matrix.buffer, here, 1, lanes),
            theirs = loadVector(b, matrix.buffer, there, 1, lanes);
      storeVector(b, theirs, matrix.buffer, here, 1, lanes);
      storeVector(b, own, matrix.buffer, there, 1, lanes);
    });
  });
}

/// Leaves the whole vectors V in `strip`, and returns a lower triangle G. The
/// reflections together subtract `V @ inverse(G) @ V^T @ C` from a matrix C.
View Blocked::prepareReflectors(const View &strip, Index rows, Index count,
                                const View &tau) {
  Unblocked columns(b, element, Unblocked::Across::Rows);
  View gram{b.allocateScratch(element, kStripWidth * kStripWidth),
            0,
            {kStripWidth, 1}};
  Term zero = makeConstant(b, VectorType::get(width, element), 0);
  b.loop(count, [&](Index i) {
    columns.set(strip, i, i, zero.like(1));
    columns.set(gram, i, i, zero.like(1) / columns.get(tau, 0, i));
    b.loop(i, [&](Index j) {
      columns.set(strip, j, i, zero);
      columns.set(gram, i, j, columns.dot(strip, i, j, i, rows));
    });
  });
  return gram;
}

void Blocked::factorize(StringRef kind, const View &matrix, Index rows,
                        Index columns, const View &coefficients) {
  panelWidth = choosePanelWidth(b, element, columns);
  // An odd number of vectors keeps the columns in different sets of the cache.
  Index pitch = roundUp(rows, 2 * width) + width;
  View strip{b.allocateScratch(element, pitch * kStripWidth), 0, {1, pitch}};
  fillBuffer(b, strip.buffer, pitch * kStripWidth, 0);
  Factor whole = prepare(kind == "qr" ? strip : matrix, rows);
  b.blocks(min(rows, columns), kStripWidth, [&](Index first, Index count) {
    Index height = rows - first, end = first + count;
    View top = matrix.skipRows(first), corner = top.skipColumns(first),
         own = coefficients.skipColumns(first);
    emitCopy(b, {height, count}, corner, strip);
    Unblocked(b, element, Unblocked::Across::Rows)
        .factorize(kind, strip, height, count, own);
    if (kind == "lu")
      swapRows(matrix, columns, first, count, coefficients);
    emitCopy(b, {height, count}, strip, corner);

    // Adds the strip times `panel` to the rows from `row` on.
    auto updateFrom = [&](Index row, Value panel, Index column, Index wide) {
      View below = matrix.skipRows(row);
      multiply({below.skipColumns(first), whole.rowStarts}, rows - row, count,
               panel, below.skipColumns(column), wide, /*adds=*/true);
    };
    if (kind == "lu")
      return forPanels(end, columns, height, [&](Index column, Index wide) {
        updateFrom(end,
                   solveDiagonalBlock(corner, top.skipColumns(column), count,
                                      wide, /*isUnit=*/true),
                   column, wide);
      });
    if (kind == "cholesky")
      return forPanels(end, columns, height, [&](Index column, Index wide) {
        updateFrom(column,
                   pack(strip.skipRows(column - first).transpose(), count, wide,
                        /*negates=*/true),
                   column, wide);
      });
    b.branch(compare(b, arith::CmpIPredicate::slt, end, columns), [&] {
      View gram = prepareReflectors(strip, height, count, own);
      Factor transposed = prepare(strip.transpose(), count);
      forPanels(end, columns, height * 2, [&](Index column, Index wide) {
        View block = top.skipColumns(column),
             projections{b.allocateScratch(element, kStripWidth * panelWidth),
                         0,
                         {panelWidth, 1}};
        multiply(transposed, count, height,
                 pack(block, height, wide, /*negates=*/false), projections,
                 wide,
                 /*adds=*/false);
        multiply(whole, height, count,
                 solveDiagonalBlock(gram, projections, count, wide,
                                    /*isUnit=*/false),
                 block, wide, /*adds=*/true);
      });
    });
  });
}

void Blocked::solve(const View &lower, const View &rhs, const View &result,
                    Index rows, Index columns, bool isUnit) {
  panelWidth = choosePanelWidth(b, element, columns);
  Value rowStarts = prepare(lower, rows).rowStarts;
  Index steps = ceilDiv(rows, kStripWidth);
  forPanels(0, columns, rows * steps, [&](Index column, Index wide) {
    // Rows that are a power of two apart would share few sets of the caches.
    View x{b.allocateScratch(element, rows * panelWidth), 0, {panelWidth, 1}};
    emitCopy(b, {rows, wide}, rhs.skipColumns(column), x);
    b.blocks(rows, kStripWidth, [&](Index first, Index count) {
      Index end = first + count;
      View strip = lower.skipColumns(first);
      multiply({strip.skipRows(end), rowStarts}, rows - end, count,
               solveDiagonalBlock(strip.skipRows(first), x.skipRows(first),
                                  count, wide, isUnit),
               x.skipRows(end), wide, /*adds=*/true);
    });
    emitCopy(b, {rows, wide}, x, result.skipColumns(column));
  });
}

} // namespace tenon::cpu
