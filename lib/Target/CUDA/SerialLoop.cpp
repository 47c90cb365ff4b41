// Scatters, and other loops that update single elements.

#include "Schedules.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"
#include "tenon/Codegen/SpreadLoops.h"
#include "tenon/Dialect/Dialect.h"
#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cuda {

static constexpr int64_t kLoopThreads = 128;
static constexpr auto kRelaxed = LLVM::AtomicOrdering::monotonic;
static constexpr StringLiteral kScope = "device";

static std::pair<Memory, Index> locate(Emitter &b, Value memref,
                                       ValueRange indices) {
  return {b.getMemory(memref), Index(b, indices.front())};
}

/// Replaces a load, the ops that compute a new value from it, and its store.
static void updateAtomically(Emitter &b, memref::LoadOp load,
                             memref::StoreOp store,
                             ArrayRef<Operation *> steps) {
  b.setInsertionPoint(store);
  auto [memory, position] = locate(b, store.getMemRef(), store.getIndices());
  Value address = b.getAddress(memory, position);
  unsigned width = memory.element.getIntOrFloatBitWidth();
  if (steps.size() == 1 && isa<arith::AddFOp, arith::AddIOp>(steps[0]) &&
      load->hasOneUse() && width >= 32) {
    auto kind = isa<arith::AddFOp>(steps[0]) ? LLVM::AtomicBinOp::fadd
                                             : LLVM::AtomicBinOp::add;
    LLVM::AtomicRMWOp::create(
        b, kind, address, steps[0]->getOperand(steps[0]->getOperand(0) == load),
        kRelaxed, kScope);
    return;
  }
  Type bits = b.getIntegerType(width);
  // A compare-and-swap loop, which corrects a wrong first guess at the old
  // value.
  auto retry = scf::WhileOp::create(b, bits, Value(makeConstant(b, bits, 0)));
  Value expected =
      b.createBlock(&retry.getBefore(), {}, bits, b.getLoc())->getArgument(0);
  IRMapping values;
  values.map(load.getResult(),
             b.createOrFold<arith::BitcastOp>(memory.element, expected));
  for (Operation *step : steps)
    b.clone(*step, values);
  Value updated =
      b.createOrFold<arith::BitcastOp>(bits, values.lookup(store.getValue()));
  Value outcome = LLVM::AtomicCmpXchgOp::create(b, address, expected, updated,
                                                kRelaxed, kRelaxed, kScope);
  Value found = LLVM::ExtractValueOp::create(b, outcome, 0);
  scf::ConditionOp::create(b, Term(b, found).ne(Term(b, expected)), found);
  Value again =
      b.createBlock(&retry.getAfter(), {}, bits, b.getLoc())->getArgument(0);
  scf::YieldOp::create(b, again);
}

static void makeUpdatesAtomic(Emitter &b, Block &body) {
  for (auto load : llvm::to_vector(body.getOps<memref::LoadOp>())) {
    llvm::SetVector<Operation *> slice;
    getForwardSlice(load.getResult(), &slice);
    auto store =
        slice.empty() ? nullptr : dyn_cast<memref::StoreOp>(slice.back());
    if (!store || store.getMemRef() != load.getMemRef())
      continue;
    updateAtomically(b, load, store, slice.getArrayRef().drop_back());
    for (Operation *op : llvm::reverse(slice))
      op->erase();
    load.erase();
  }
}

static void lowerAccesses(Emitter &b, Block &body) {
  body.walk([&](Operation *op) {
    b.setInsertionPoint(op);
    if (auto load = dyn_cast<memref::LoadOp>(op)) {
      auto [memory, position] = locate(b, load.getMemRef(), load.getIndices());
      load.replaceAllUsesWith(b.load(memory, position).front());
    } else if (auto store = dyn_cast<memref::StoreOp>(op)) {
      auto [memory, position] =
          locate(b, store.getMemRef(), store.getIndices());
      b.store(memory, position, store.getValue());
    } else if (auto check = dyn_cast<CheckOp>(op)) {
      b.check(check, check.getOperands());
    } else {
      return;
    }
    op->erase();
  });
}

void emitSerialLoop(Emitter &b, scf::ForOp outermost) {
  auto [spread, counts] =
      findSpreadLoops(b, outermost, {kIndependentAttr, kUnorderedAttr});
  Index total = product(counts);
  b.launch(ceilDiv(total, kLoopThreads), kLoopThreads, /*isNarrow=*/false, [&] {
    Index number = b.getBlock() * kLoopThreads + b.getThread();
    b.branch(b.isLess(number, total), [&] {
      inlineIteration(b, outermost, spread, delinearize(number, counts));
      Block &body = *b.getInsertionBlock();
      if (llvm::any_of(spread, [](scf::ForOp loop) {
            return loop->hasAttr(kUnorderedAttr);
          }))
        makeUpdatesAtomic(b, body);
      lowerAccesses(b, body);
    });
  });
}

} // namespace tenon::cuda
