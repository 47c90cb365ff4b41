// The microkernel for Intel's AMX. A block of 32 by 32 accumulators takes four
// of the eight tile registers, and each operand two. LLVM allocates and
// configures the registers.

#include "Microkernel.h"
#include "Vectorizer.h"

#include "mlir/Dialect/AMX/AMXDialect.h"
#include "tenon/Codegen/RuntimeCalls.h"

using namespace mlir;

namespace tenon::cpu {

/// The rows of a tile register, each of which has 64 bytes.
static constexpr int64_t kHalf = kMatrixBlock / 2;

/// The four accumulator tiles of the block of rows from `firstRow` on.
static Values multiplyBlock(Emitter &b, const MicrokernelCall &call,
                            Index firstRow) {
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
        Values lhs, rhs, next;
        for (int64_t half : {0, 1}) {
          lhs.push_back(load(call.lhs,
                             call.lhsOffset +
                                 (firstRow + half * kHalf) * call.runStride + k,
                             call.runStride));
          rhs.push_back(
              load(call.panel,
                   call.panelOffset + k * kMatrixBlock + half * 2 * kHalf,
                   2 * kMatrixBlock));
        }
        for (auto [tile, accumulator] : llvm::enumerate(sofar))
          next.push_back(amx::TileMulFOp::create(
              b, accumulatorType, lhs[tile / 2], rhs[tile % 2], accumulator));
        return next;
      });
}

void emitMatrixKernel(Emitter &b, const MicrokernelCall &call, Value spill) {
  callRuntime(b, b.symbols, "tenonRequireMatrixTiles", {});
  b.blocks(call.rows, kMatrixBlock, [&](Index firstRow, Index rows) {
    Values accumulators = multiplyBlock(b, call, firstRow);
    for (int64_t tile : llvm::seq<int64_t>(4))
      amx::TileStoreOp::create(
          b, spill, Index((tile / 2 * kMatrixBlock + tile % 2) * kHalf).get(b),
          accumulators[tile], Index(kMatrixBlock).get(b));
    b.loop(rows, [&](Index row) {
      b.vectors(call.columns, kHalf, [&](Index column, const Lanes &lanes) {
        Value sums = loadVector(b, spill, row * kMatrixBlock + column, 1,
                                {lanes.width, lanes.width});
        storeVector(b, sums, call.result,
                    call.resultOffset + (firstRow + row) * call.resultStride +
                        column,
                    1, lanes);
      });
    });
  });
}

} // namespace tenon::cpu
