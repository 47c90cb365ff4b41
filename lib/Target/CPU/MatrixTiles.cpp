// The microkernel for Intel's AMX. A block of 32 by 32 accumulators takes four
// of the eight tile registers, and each operand two. LLVM allocates and
// configures the registers, once for each call.

#include "Microkernel.h"
#include "Stages.h"

#include "mlir/Dialect/AMX/AMXDialect.h"
#include "tenon/Codegen/RuntimeCalls.h"

using namespace mlir;

namespace tenon::cpu {

/// The rows of a tile register, each of which has 64 bytes.
static constexpr int64_t kHalf = kMatrixBlock / 2;

/// The four accumulator tiles of the block of rows from `firstRow` on, for the
/// panel at `panel`.
static Values multiplyBlock(Emitter &b, const MicrokernelCall &call,
                            Index firstRow, Index panel) {
  Type factor = getElementTypeOrSelf(call.lhs);
  int64_t group = getLaneGroup(factor), line = kHalf * group;
  // A step reads `kMatrixBlock` cache lines of the panel. Each block of rows
  // prefetches a share of those of the next panel.
  Index share = ceilDiv(kMatrixBlock, max(ceilDiv(call.rows, kMatrixBlock), 1));
  Index ahead =
      call.runLength * kMatrixBlock +
      min(firstRow / kMatrixBlock * share, kMatrixBlock - share) * line;
  auto accumulatorType =
      amx::TileType::get({kHalf, kHalf}, getElementTypeOrSelf(call.result));
  auto load = [&](Value buffer, Index position, Index stride) -> Value {
    return amx::TileLoadOp::create(b, amx::TileType::get({kHalf, line}, factor),
                                   buffer, position.get(b), stride.get(b));
  };
  auto multiply = [&](Value lhs, Value rhs, Value sum) -> Value {
    if (factor.isBF16())
      return amx::TileMulFOp::create(b, accumulatorType, lhs, rhs, sum);
    return amx::TileMulIOp::create(b, accumulatorType, lhs, rhs, sum,
                                   call.isLhsUnsigned, call.isPanelUnsigned);
  };
  Values zeros(4);
  for (Value &zero : zeros)
    zero = amx::TileZeroOp::create(b, accumulatorType);
  return b.loop(0, call.runLength, line, zeros, [&](Index k, ValueRange sofar) {
    Index step = panel + k * kMatrixBlock;
    b.loop(share, [&](Index number) {
      b.prefetch(call.panel, step + ahead + number * line);
    });
    Values lhs, rhs, next;
    for (int64_t half : {0, 1}) {
      lhs.push_back(
          load(call.lhs,
               call.lhsOffset + (firstRow + half * kHalf) * call.runStride + k,
               call.runStride));
      rhs.push_back(load(call.panel, step + half * line, 2 * line));
    }
    for (auto [tile, accumulator] : llvm::enumerate(sofar))
      next.push_back(multiply(lhs[tile / 2], rhs[tile % 2], accumulator));
    return next;
  });
}

static void storeTiles(Emitter &b, ValueRange tiles, const View &block) {
  for (int64_t tile : llvm::seq<int64_t>(4))
    amx::TileStoreOp::create(
        b, block.buffer,
        block.locate({tile / 2 * kHalf, tile % 2 * kHalf}).get(b), tiles[tile],
        block.strides[0].get(b));
}

void emitMatrixKernel(Emitter &b, const MicrokernelCall &call, Value spill) {
  callRuntime(b, b.symbols, "tenonRequireMatrixTiles", {});
  View result{call.result, call.resultOffset, {call.resultStride, 1}};
  b.blocks(call.columns, kMatrixBlock, [&](Index firstColumn, Index columns) {
    b.blocks(call.rows, kMatrixBlock, [&](Index firstRow, Index rows) {
      Values tiles = multiplyBlock(
          b, call, firstRow, call.panelOffset + firstColumn * call.runLength);
      View block = result.skipRows(firstRow).skipColumns(firstColumn);
      auto storeEdge = [&] {
        View whole{spill, 0, {kMatrixBlock, 1}};
        storeTiles(b, tiles, whole);
        emitCopy(b, {rows, columns}, whole, block);
      };
      b.branch(
          compare(b, arith::CmpIPredicate::eq, min(rows, columns),
                  kMatrixBlock),
          [&] { storeTiles(b, tiles, block); }, storeEdge);
    });
  });
}

} // namespace tenon::cpu
