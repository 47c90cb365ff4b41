// Threads take whole rows, and the runtime sorts each.

#include "Tiling.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tenon/Codegen/RuntimeCalls.h"
#include "tenon/Runtime/ABI.h"

using namespace mlir;

namespace tenon::cpu {

/// What sorting costs for each key, in simple operations on elements.
static constexpr int64_t kWorkPerKey = 32;

void emitSort(Emitter &b, kernel::SortOp op) {
  auto getAddress = [&](Value buffer, Index position) {
    Value base = memref::ExtractAlignedPointerAsIndexOp::create(b, buffer);
    return Index(b, base) +
           position * getByteSize(getElementTypeOrSelf(buffer));
  };
  StringRef function = getElementTypeOrSelf(op.getKeys()).isInteger(32)
                           ? "tenonArgsort32"
                           : "tenonArgsort64";
  Index rows(b, op.getRows()), length(b, op.getLength());
  forTiles(b, rows, Index(1), length * kWorkPerKey, [&](const Box &row) {
    Index start = row.begin[0] * length;
    Value scratch =
        b.allocateScratch(b.getI64Type(), length * runtime::kSortScratchWords);
    callRuntime(
        b, b.symbols, function,
        getAll(b, {getAddress(op.getKeys(), Index(b, op.getOffset()) + start),
                   length, Index(b, op.getBegin()), Index(b, op.getEnd()),
                   getAddress(op.getOrder(), start), getAddress(scratch, 0)}));
  });
}

} // namespace tenon::cpu
