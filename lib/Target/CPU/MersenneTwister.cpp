// One thread extends the sequence by a block at a time, in a window of two
// blocks. A word depends on none of the 226 before it, so the loop has vectors.

#include "tenon/Support/MersenneTwister.h"

#include "IntegerDot.h"
#include "Stages.h"
#include "Vectorizer.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using tenon::twister::kBlock;

namespace tenon::cpu {

static Term loadWords(Emitter &b, Value window, Index position, int64_t count) {
  return {b, loadVector(b, window, position, 1, {count, count})};
}

/// The second block becomes the first, and the one after it the second.
static void advanceWindow(Emitter &b, Value window) {
  emitCopy(b, {kBlock}, {window, kBlock, {1}}, {window, 0, {1}});
  b.vectors(kBlock, b.getWidth(), [&](Index start, const Lanes &lanes) {
    auto load = [&](int64_t offset) {
      return loadWords(b, window, start + offset, lanes.width);
    };
    Term first = load(0), second = load(1), middle = load(twister::kMiddle);
    storeVector(b, twister::twist(first, second, middle), window,
                start + kBlock, 1, lanes);
  });
}

static Value compareFractions(Emitter &b, Term outputs, Value below) {
  Term pairs = reinterpret(b, outputs, b.getI64Type());
  Term bits = (pairs << 32) | pairs.apply<arith::ShRUIOp>(32);
  Term limit(b, vector::BroadcastOp::create(b, bits.getType(), below));
  return (twister::getFraction(bits) < limit)
      .convert<arith::ExtUIOp>(b.getI8Type());
}

void emitMersenneTwister(Emitter &b, kernel::MersenneTwisterOp op) {
  View state = View::read(b, op.getState()), next = View::read(b, op.getNext()),
       output = View::read(b, op.getOutput());
  Type word = b.getI32Type();
  // A masked tail reads whole vectors.
  Value window = b.allocateScratch(word, 2 * (kBlock + b.getWidth()));
  emitCopy(b, {kBlock}, state, {window, kBlock, {1}});
  Term stored(b, memref::LoadOp::create(b, state.buffer,
                                        state.locate({kBlock}).get(b)));
  Index used(
      b, Value(stored.apply<arith::MinUIOp>(kBlock).convert<arith::IndexCastOp>(
             b.getIndexType())));

  int64_t step = op.getBelow() ? 2 : 1, round = kBlock / step;
  Index count(b, op.getCount()), rounds = max(ceilDiv(count, round), 1);
  b.loop(rounds, [&](Index number) {
    advanceWindow(b, window);
    Index first = number * round;
    b.vectors(min(count - first, round), b.getWidth(),
              [&](Index start, const Lanes &lanes) {
                Term outputs = twister::temper(loadWords(
                    b, window, used + start * step, lanes.width * step));
                storeVector(b,
                            op.getBelow()
                                ? compareFractions(b, outputs, op.getBelow())
                                : Value(outputs),
                            output.buffer, output.locate(first + start),
                            output.strides[0], lanes);
              });
  });

  Index end = used + count * step - (rounds - 1) * kBlock;
  Index base = max(end - 1, 0) / kBlock * kBlock;
  emitCopy(b, {kBlock}, {window, base, {1}}, next);
  memref::StoreOp::create(
      b, Term(b, (end - base).get(b)).convert<arith::IndexCastOp>(word),
      next.buffer, next.locate({kBlock}).get(b));
}

} // namespace tenon::cpu
