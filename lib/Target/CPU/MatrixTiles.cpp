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
  // A row of a panel is a cache line. Each block of rows prefetches a share of
  // the next panel's.
  Index share = ceilDiv(kMatrixBlock, max(ceilDiv(call.rows, kMatrixBlock), 1));
  Index ahead = call.runLength +
                min(firstRow / kMatrixBlock * share, kMatrixBlock - share);
  auto accumulatorType = amx::TileType::get({kHalf, kHalf}, b.getF32Type());
  auto load = [&](Value buffer, Index position, Index stride) -> Value {
    return amx::TileLoadOp::create(
        b, amx::TileType::get({kHalf, kMatrixBlock}, b.getBF16Type()), buffer,
        position.get(b), stride.get(b));
  };
  Values zeros(4);
  for (Value &zero : zeros)
    zero = amx::TileZeroOp::create(b, accumulatorType);
  return b.loop(
      0, call.runLength, kMatrixBlock, zeros, [&](Index k, ValueRange sofar) {
        b.loop(share, [&](Index line) {
          b.prefetch(call.panel, panel + (ahead + k + line) * kMatrixBlock);
        });
        Values lhs, rhs, next;
        for (int64_t half : {0, 1}) {
          lhs.push_back(load(call.lhs,
                             call.lhsOffset +
                                 (firstRow + half * kHalf) * call.runStride + k,
                             call.runStride));
          rhs.push_back(load(call.panel,
                             panel + k * kMatrixBlock + half * 2 * kHalf,
                             2 * kMatrixBlock));
        }
        for (auto [tile, accumulator] : llvm::enumerate(sofar))
          next.push_back(amx::TileMulFOp::create(
              b, accumulatorType, lhs[tile / 2], rhs[tile % 2], accumulator));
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
