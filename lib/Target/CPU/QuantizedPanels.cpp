#include "QuantizedPanels.h"

#include "IntegerDot.h"
#include "Microkernel.h"
#include "Tiling.h"
#include "Vectorizer.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tenon::cpu {

/// The sum of this many differences of bytes fits in an i16.
static constexpr int64_t kMaxChunkLength = 128;

/// The chunk that takes the least memory, with its padding and its parameters.
static int64_t chooseChunkLength(int64_t group) {
  constexpr int64_t block = QuantizedPanels::kBlockLength, parameters = 16;
  if (group <= block)
    return llvm::divideCeilSigned(group, 8) * 8;
  auto getCost = [&](int64_t length) {
    return llvm::divideCeilSigned(group, length) * (length + parameters);
  };
  int64_t best = block;
  for (int64_t length = block; length <= kMaxChunkLength; length += block)
    best = getCost(length) < getCost(best) ? length : best;
  return best;
}

QuantizedPanels::QuantizedPanels(const Emitter &b, kernel::QuantizedMatmulOp op)
    : hasIntegerInput(
          getElementTypeOrSelf(
              op.getInput().getDefiningOp<kernel::ViewOp>().getBuffer())
              .isInteger()),
      hasNibbles(op.getNibbles()), hasZero(op.getZeroPoint()),
      hasInputZero(op.getInputZeroPoint() || op.getUnsignedInput()),
      bias(op.getUnsignedWeight() ? 0
           : hasNibbles           ? 8
                                  : 128),
      lanes(b.getWidth()),
      // An integer input has two accumulators for each result.
      width(lanes * b.machine.vectorRegisters / (hasIntegerInput ? 16 : 8)),
      columns(op.getShape()[0]), groupLength(op.getShape()[2]),
      chunkLength(chooseChunkLength(groupLength)),
      chunksInGroup(llvm::divideCeilSigned(groupLength, chunkLength)),
      chunks(op.getShape()[1] * chunksInGroup), wordLength(hasNibbles ? 8 : 4) {
}

int64_t QuantizedPanels::getZeroBytes() const {
  return hasZero ? 4 : hasInputZero ? 2 : 0;
}

int64_t QuantizedPanels::getChunkBytes() const {
  return width * (4 + getZeroBytes() + 4 * chunkLength / wordLength);
}

int64_t QuantizedPanels::getByteCount() const {
  return llvm::divideCeilSigned(columns, width) * getPanelBytes();
}

Index QuantizedPanels::locateWord(Index chunk, Index k, int64_t vector) const {
  return chunk + k / wordLength * (4 * width) +
         (width * (4 + getZeroBytes()) + 4 * lanes * vector);
}

Term QuantizedPanels::loadLanes(Emitter &b, Value buffer, Index position,
                                Type element) const {
  int64_t bytes = lanes * getByteSize(element);
  return reinterpret(b, loadVector(b, buffer, position, 1, {bytes, bytes}),
                     element);
}

Term QuantizedPanels::loadScale(Emitter &b, Value buffer, Index chunk,
                                int64_t vector) const {
  return loadLanes(b, buffer, chunk + 4 * lanes * vector, b.getF32Type());
}

Term QuantizedPanels::loadZero(Emitter &b, Value buffer, Index chunk,
                               int64_t vector) const {
  Type lane = hasIntegerInput ? Type(b.getI32Type()) : b.getF32Type();
  Index position = chunk + (4 * width + getZeroBytes() * lanes * vector);
  if (hasZero)
    return loadLanes(b, buffer, position, lane);
  Term known = makeConstant(b, VectorType::get(lanes, lane),
                            double(hasIntegerInput ? bias << 16 : 0));
  if (!hasInputZero)
    return known;
  return known | loadLanes(b, buffer, position, b.getI16Type())
                     .convert<arith::ExtUIOp>(lane);
}

SmallVector<Term, 2> QuantizedPanels::loadQuads(Emitter &b, Value buffer,
                                                Index position) const {
  Term word = loadLanes(b, buffer, position, b.getI32Type());
  if (!hasNibbles)
    return {word};
  return {word & 0x0f0f0f0f, word.apply<arith::ShRUIOp>(4) & 0x0f0f0f0f};
}

/// The quads of `count` rows of `length` weights, padded with zeros, as i32
/// with the columns innermost.
Value QuantizedPanels::transposeChunk(Emitter &b, const View &weights,
                                      Index count, Index length) const {
  Type lane = b.getI32Type();
  int64_t quads = chunkLength / 4;
  Value bytes = b.allocateScratch(b.getI8Type(), width * chunkLength);
  if (!count.is(width) || !length.is(chunkLength))
    fillBuffer(b, bytes, width * chunkLength, 0);
  emitCopy(b, {count, length}, weights, {bytes, 0, {chunkLength, 1}});
  Value words =
      memref::ViewOp::create(b, getBufferType(lane), bytes, Index(0).get(b),
                             Index(width * quads).get(b));
  Value transposed = b.allocateScratch(lane, width * quads);
  emitCopy(b, {quads, width}, {words, 0, {1, quads}},
           {transposed, 0, {width, 1}});
  return transposed;
}

/// Packs chunk `number` of the panel whose columns start at `first`.
void QuantizedPanels::packChunk(Emitter &b, ArrayRef<View> sources, Index first,
                                Index number, Value buffer, Index chunk) const {
  Index count = Emitter::getExtent(columns, width, first),
        group = number / chunksInGroup,
        begin = number % chunksInGroup * chunkLength,
        length = Emitter::getExtent(groupLength, chunkLength, begin);
  const View &weight = sources.front();
  Value quads = transposeChunk(b,
                               {weight.buffer,
                                weight.locate({first, group, begin}),
                                {weight.strides[0], weight.strides[2]}},
                               count, length);
  Value parameters = b.allocateScratch(b.getF32Type(), 2 * width);
  fillBuffer(b, parameters, 2 * width, 0);
  for (auto [row, source] : llvm::enumerate(sources.drop_front()))
    emitCopy(b, {count},
             {source.buffer,
              source.locate({first, group}),
              {source.strides[0]},
              source.isUnsigned},
             {parameters, int64_t(row) * width, {1}});

  auto load = [&](Value from, Index position) {
    return Term(b, loadVector(b, from, position, 1, {lanes, lanes}));
  };
  auto store = [&](Term value, Index position) {
    Term bytes = reinterpret(b, value, b.getI8Type());
    int64_t size = cast<VectorType>(bytes.getType()).getNumElements();
    storeVector(b, bytes, buffer, position, 1, {size, size});
  };
  auto lane = VectorType::get(lanes, b.getI32Type());
  for (int64_t vector = 0; vector < width / lanes; ++vector) {
    auto packWord = [&](Index k, ValueRange sofar) -> Values {
      Term sum(b, sofar[0]), word = sum.like(0);
      for (int64_t part = 0; part < wordLength / 4; ++part) {
        Term quad = load(quads, (k / 4 + part) * width + vector * lanes) ^
                    sum.likeBits(bias * 0x01010101);
        if (hasNibbles)
          quad = quad & 0x0f0f0f0f;
        word = word | (quad << double(4 * part));
        for (int shift : {0, 8, 16, 24})
          sum = sum + ((quad >> shift) & 0xff);
      }
      store(word, locateWord(chunk, k, vector));
      return {sum};
    };
    Term sum(b,
             b.loop(0, chunkLength, wordLength,
                    Value(makeConstant(b, lane, double(-bias * chunkLength))),
                    packWord)[0]);
    store(load(parameters, vector * lanes), chunk + 4 * lanes * vector);

    Term zero = load(parameters, width + vector * lanes);
    Index position = chunk + (4 * width + getZeroBytes() * lanes * vector);
    if (hasZero && !hasIntegerInput) {
      store(zero, position);
    } else if (hasZero) {
      zero = zero.convert<arith::FPToSIOp>(b.getI32Type());
      Value terms =
          Term(b, length.get(b)).convert<arith::IndexCastOp>(b.getI32Type());
      sum = sum - zero * Term(b, vector::BroadcastOp::create(b, lane, terms));
      store((sum & 0xffff) | ((zero + double(bias)) << 16), position);
    } else if (hasInputZero) {
      store(sum.convert<arith::TruncIOp>(b.getI16Type()), position);
    }
  }
}

void QuantizedPanels::pack(Emitter &b, ArrayRef<View> sources,
                           Value buffer) const {
  forTiles(
      b, {columns}, {width}, width * chunks * chunkLength, [&](const Box &box) {
        Index first = box.begin.front();
        b.loop(chunks, [&](Index number) {
          packChunk(b, sources, first, number, buffer,
                    first / width * getPanelBytes() + number * getChunkBytes());
        });
      });
}

} // namespace tenon::cpu
