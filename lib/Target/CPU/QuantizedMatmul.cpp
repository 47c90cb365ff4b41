// A matmul with a weight that is quantized in groups, and is unpacked in
// registers. Each lane has one column.
//
// With an input x of signed bytes, a chunk's exact sum takes one multiply-add
// of pairs more than its dot product does:
//
//   sum((x - zx) * (w - zw)) = sum(x * w) - zx * sum(w - zw) - zw * sum(x)
//
// With a float input, a few rows multiply each weight as it is dequantized.
// More rows share a slice of dequantized weights, through the f32 microkernel.

#include "IntegerDot.h"
#include "Microkernel.h"
#include "PackAhead.h"
#include "QuantizedPanels.h"
#include "Tiling.h"
#include "Vectorizer.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using enum arith::CmpIPredicate;

namespace tenon::cpu {

/// The rows that share the unpacking of a weight in registers.
static constexpr int64_t kUnpackingRows = 4;
/// How far ahead of its reads the stream of weights is prefetched, in bytes.
static constexpr int64_t kStreamDistance = 4096;
/// The most columns of a task, and the fewest for which many rows are copied.
static constexpr int64_t kMaxTaskColumns = 512, kMinSharingColumns = 128;

namespace {
class QuantizedSchedule {
public:
  QuantizedSchedule(Emitter &b, kernel::QuantizedMatmulOp op)
      : b(b), op(op), panels(b, op), vectors(panels.width / panels.lanes),
        pitch(panels.chunks * panels.chunkLength),
        floats(VectorType::get(panels.lanes, b.getF32Type())) {}

  void run(LaunchedKernel &kernel);

private:
  /// Some rows by one panel. Its accumulators are a row's after another's.
  struct Tile {
    Index firstRow;
    int64_t rows;
    /// How far ahead it prefetches.
    Index distance;
  };

  void copyRows(Index first, Index count);
  void prepareIntegerRows(Index first, Index count);
  Term broadcast(Value buffer, Index position);
  void prefetch(Index position, int64_t bytes);
  Values addIntegerChunk(const Tile &tile, Index chunk, Index number,
                         ValueRange totals);
  void dequantizeWord(Index chunk, Index k,
                      function_ref<void(Index, int64_t, Term)> use);
  Values addFloatChunk(const Tile &tile, Index chunk, Index number,
                       ValueRange totals);
  void emitTile(const Tile &tile, Index panel, const View &result,
                Index columns);
  void multiplyInTiles(Index rows, Index panel, const View &result,
                       Index columns);
  void multiplyInSlices(Index rows, Index panel, const View &result,
                        Index columns);
  void emitTask(const Box &box);

  Emitter &b;
  kernel::QuantizedMatmulOp op;
  QuantizedPanels panels;
  int64_t vectors, pitch;
  VectorType floats;
  Value packed;
  /// A task's rows, padded like the weight's chunks, as f32 or as signed bytes.
  Value copiedRows;
  /// For each chunk of each row of bytes: the pair of `-zx` and `-sum(x)`.
  Value rowTerms;
};
} // namespace

void QuantizedSchedule::copyRows(Index first, Index count) {
  View input = View::read(b, op.getInput()).skipRows(first);
  Type element = getRegisterType(input.getElementType());
  copiedRows = b.allocateScratch(element, count * pitch);
  int64_t length = panels.groupLength,
          padded = panels.chunksInGroup * panels.chunkLength;
  if (padded != length)
    fillBuffer(b, copiedRows, count * pitch, op.getUnsignedInput() ? 128 : 0);
  Index step = input.strides[1];
  input.strides = {input.strides[0], step * length, step};
  emitCopy(b, {count, pitch / padded, length}, input,
           {copiedRows, 0, {pitch, padded, 1}});
}

void QuantizedSchedule::prepareIntegerRows(Index first, Index count) {
  Type lane = b.getI32Type();
  rowTerms = b.allocateScratch(lane, count * panels.chunks);
  auto makeSigned = [&](Term bytes) {
    return op.getUnsignedInput() ? bytes ^ 0x80 : bytes;
  };
  Lanes lanes{panels.chunkLength, panels.chunkLength};
  b.loop(count, [&](Index row) {
    Term zero = makeConstant(b, b.getI8Type(), 0);
    if (op.getInputZeroPoint()) {
      View zeros = View::read(b, op.getInputZeroPoint());
      zero = Term(b, memref::LoadOp::create(b, zeros.buffer,
                                            zeros.locate(first + row).get(b)));
    }
    zero = -makeSigned(zero).convert<arith::ExtSIOp>(lane) & 0xffff;
    b.loop(panels.chunks, [&](Index number) {
      Index position = row * pitch + number * panels.chunkLength;
      Term bytes =
          makeSigned({b, loadVector(b, copiedRows, position, 1, lanes)});
      if (op.getUnsignedInput())
        storeVector(b, bytes, copiedRows, position, 1, lanes);
      Term sum(b, vector::ReductionOp::create(
                      b, vector::CombiningKind::ADD,
                      Value(bytes.convert<arith::ExtSIOp>(b.getI16Type()))));
      memref::StoreOp::create(b,
                              zero | (-sum.convert<arith::ExtSIOp>(lane) << 16),
                              rowTerms, (row * panels.chunks + number).get(b));
    });
  });
}

/// Four bytes in each lane.
Term QuantizedSchedule::broadcast(Value buffer, Index position) {
  Type element = getElementTypeOrSelf(buffer);
  int64_t count = getLaneGroup(element);
  Type lane = element.isInteger() ? b.getI32Type() : element;
  Value loaded =
      reinterpret(b, loadVector(b, buffer, position, 1, {count, count}), lane);
  return {b,
          vector::BroadcastOp::create(b, VectorType::get(panels.lanes, lane),
                                      vector::ExtractOp::create(b, loaded, 0))};
}

void QuantizedSchedule::prefetch(Index position, int64_t bytes) {
  for (int64_t offset = 0; offset < bytes; offset += kCacheLine)
    b.prefetch(packed, position + offset);
}

Values QuantizedSchedule::addIntegerChunk(const Tile &tile, Index chunk,
                                          Index number, ValueRange totals) {
  Values sums;
  for (int64_t row = 0; row < tile.rows; ++row) {
    Term terms =
        broadcast(rowTerms, (tile.firstRow + row) * panels.chunks + number);
    for (int64_t vector = 0; vector < vectors; ++vector)
      sums.push_back(
          multiplyPairs(b, terms, panels.loadZero(b, packed, chunk, vector)));
  }
  int64_t block = std::min(panels.chunkLength, QuantizedPanels::kBlockLength);
  auto addBlock = [&](Index begin, ValueRange sofar) {
    SmallVector<QuadSum, 8> partial;
    for (Value sum : sofar)
      partial.emplace_back(b, sum, panels.hasNibbles);
    Index words = panels.locateWord(chunk, begin, 0);
    Index inputs = tile.firstRow * pitch + number * panels.chunkLength + begin;
    for (int64_t k = 0; k < block; k += panels.wordLength) {
      Index position = words + k / panels.wordLength * 4 * panels.width;
      prefetch(position + tile.distance, 4 * panels.width);
      SmallVector<SmallVector<Term, 2>, 2> weights;
      for (int64_t vector = 0; vector < vectors; ++vector)
        weights.push_back(
            panels.loadQuads(b, packed, position + 4 * panels.lanes * vector));
      for (int64_t part = 0; part < panels.wordLength / 4; ++part)
        for (int64_t row = 0; row < tile.rows; ++row) {
          Term x = broadcast(copiedRows, inputs + (row * pitch + k + 4 * part));
          for (int64_t vector = 0; vector < vectors; ++vector)
            partial[row * vectors + vector].add(weights[vector][part], x);
        }
    }
    return llvm::map_to_vector<4>(partial, std::mem_fn(&QuadSum::finish));
  };
  sums = b.loop(0, panels.chunkLength, block, sums, addBlock);
  for (auto [position, sum] : llvm::enumerate(sums))
    sum = vector::FMAOp::create(
        b, Term(b, sum).convert<arith::SIToFPOp>(b.getF32Type()),
        panels.loadScale(b, packed, chunk, int64_t(position) % vectors),
        totals[position]);
  return sums;
}

/// Gives `use` each weight of the words at element `k` of a chunk, with its
/// element and its vector of columns.
void QuantizedSchedule::dequantizeWord(
    Index chunk, Index k, function_ref<void(Index, int64_t, Term)> use) {
  Type dtype = View::read(b, op.getScale()).getElementType();
  bool isZeroExact =
      !panels.hasZero ||
      View::read(b, op.getZeroPoint()).getElementType().isInteger();
  for (int64_t vector = 0; vector < vectors; ++vector) {
    Term scale = panels.loadScale(b, packed, chunk, vector);
    int64_t bytes = 4 * panels.lanes, bits = 32 / panels.wordLength;
    Term word =
        reinterpret(b,
                    loadVector(b, packed, panels.locateWord(chunk, k, vector),
                               1, {bytes, bytes}),
                    b.getI32Type());
    if (panels.bias)
      word = word ^ word.likeBits(panels.hasNibbles ? 0x88888888 : 0x80808080);
    for (int64_t element = 0; element < panels.wordLength; ++element) {
      int64_t lowest = element % 4 * 8 + element / 4 * 4;
      Term top = word << double(32 - bits - lowest);
      Term level = (panels.bias ? top >> double(32 - bits)
                                : top.apply<arith::ShRUIOp>(double(32 - bits)))
                       .convert<arith::SIToFPOp>(b.getF32Type());
      if (panels.hasZero)
        level = level - panels.loadZero(b, packed, chunk, vector);
      if (!isZeroExact)
        level = Term(b, roundVector(b, level, dtype));
      use(k + element, vector, {b, roundVector(b, level * scale, dtype)});
    }
  }
}

Values QuantizedSchedule::addFloatChunk(const Tile &tile, Index chunk,
                                        Index number, ValueRange totals) {
  Index inputs = tile.firstRow * pitch + number * panels.chunkLength;
  auto addWord = [&](Index k, ValueRange sofar) {
    prefetch(panels.locateWord(chunk, k, 0) + tile.distance, 4 * panels.width);
    Values sums(sofar);
    dequantizeWord(chunk, k, [&](Index element, int64_t vector, Term weight) {
      for (int64_t row = 0; row < tile.rows; ++row) {
        Value &sum = sums[row * vectors + vector];
        sum = vector::FMAOp::create(
            b, broadcast(copiedRows, inputs + element + row * pitch), weight,
            sum);
      }
    });
    return sums;
  };
  Values sums =
      b.loop(0, panels.chunkLength, panels.wordLength,
             Values(totals.size(), makeConstant(b, floats, 0)), addWord);
  for (auto [sum, total] : llvm::zip(sums, totals))
    sum = Term(b, total) + Term(b, sum);
  return sums;
}

void QuantizedSchedule::emitTile(const Tile &tile, Index panel,
                                 const View &result, Index columns) {
  auto addChunk = [&](Index number, ValueRange totals) {
    Index chunk = panel + number * panels.getChunkBytes();
    prefetch(chunk + tile.distance, estimate(panels.locateWord(0, 0, 0)));
    return panels.hasIntegerInput ? addIntegerChunk(tile, chunk, number, totals)
                                  : addFloatChunk(tile, chunk, number, totals);
  };
  Values totals =
      b.loop(0, panels.chunks, 1,
             Values(tile.rows * vectors, makeConstant(b, floats, 0)), addChunk);
  for (int64_t vector = 0; vector < vectors; ++vector) {
    Index first = vector * panels.lanes;
    Lanes lanes = b.getLanes(panels.lanes, min(columns - first, panels.lanes));
    for (int64_t row = 0; row < tile.rows; ++row)
      storeVector(b, totals[row * vectors + vector], result.buffer,
                  result.locate({tile.firstRow + row, first}), 1, lanes);
  }
}

void QuantizedSchedule::multiplyInTiles(Index rows, Index panel,
                                        const View &result, Index columns) {
  // Each tile prefetches further, so that together they fetch the next panel.
  Index count = ceilDiv(rows, kUnpackingRows);
  Index pace = ceilDiv(panels.getPanelBytes(), max(count, 1));
  b.blocks(rows, kUnpackingRows, [&](Index first, Index own) {
    Index distance = kStreamDistance + first / kUnpackingRows * pace;
    std::optional<int64_t> known = rows.getConstant();
    for (int64_t height = kUnpackingRows; height > 0; --height)
      if (!known || height == std::min(*known, kUnpackingRows) ||
          height == *known % kUnpackingRows)
        b.branch(compare(b, eq, own, height), [&] {
          emitTile({first, height, distance}, panel, result, columns);
        });
  });
}

void QuantizedSchedule::multiplyInSlices(Index rows, Index panel,
                                         const View &result, Index columns) {
  Index slice = getEvenBlock(panels.chunks, kSliceLength / panels.chunkLength);
  Value wide = b.allocateScratch(b.getF32Type(),
                                 slice * panels.chunkLength * panels.width);
  Value rowStarts = listRowStarts(b, rows, Index(pitch));
  b.blocks(panels.chunks, slice, [&](Index first, Index count) {
    b.loops({count, panels.chunkLength / panels.wordLength}, [&](Indices at) {
      dequantizeWord(panel + (first + at[0]) * panels.getChunkBytes(),
                     at[1] * panels.wordLength,
                     [&](Index element, int64_t vector, Term weight) {
                       storeVector(b, weight, wide,
                                   (at[0] * panels.chunkLength + element) *
                                           panels.width +
                                       vector * panels.lanes,
                                   1, {panels.lanes, panels.lanes});
                     });
    });
    MicrokernelCall{.lhs = copiedRows,
                    .rowStarts = rowStarts,
                    .lhsOffset = first * panels.chunkLength,
                    .rows = rows,
                    .runs = 1,
                    .runLength = count * panels.chunkLength,
                    .panel = wide,
                    .panelWidth = panels.width,
                    .nextPanelOffset =
                        panel + (first + count) * panels.getChunkBytes(),
                    .result = result.buffer,
                    .resultOffset = result.offset,
                    .resultStride = result.strides[0],
                    .columns = columns,
                    .adds = first,
                    .source = packed}
        .emit(b);
  });
}

void QuantizedSchedule::emitTask(const Box &box) {
  Index rows = box.extent[0];
  copyRows(box.begin[0], rows);
  if (panels.hasIntegerInput)
    prepareIntegerRows(box.begin[0], rows);
  View output = View::read(b, op.getOutput()).skipRows(box.begin[0]);
  b.blocks(box.extent[1], panels.width, [&](Index begin, Index columns) {
    Index first = box.begin[1] + begin;
    if (panels.columns % panels.width == 0)
      columns = panels.width;
    Index panel = first / panels.width * panels.getPanelBytes();
    View result = output.skipColumns(first);
    auto inTiles = [&] { multiplyInTiles(rows, panel, result, columns); };
    if (panels.hasIntegerInput)
      return inTiles();
    b.branch(compare(b, sle, rows, kUnpackingRows), inTiles,
             [&] { multiplyInSlices(rows, panel, result, columns); });
  });
}

void QuantizedSchedule::run(LaunchedKernel &kernel) {
  SmallVector<View> sources;
  for (Value operand : {op.getWeight(), op.getScale(), op.getZeroPoint()}) {
    if (!operand)
      continue;
    sources.push_back(View::read(b, operand));
    sources.back().isUnsigned = op.getUnsignedWeight();
  }
  packed =
      kernel.packAhead(b, sources, {}, b.getI8Type(), panels.getByteCount(),
                       [&](ArrayRef<View> inside, const Indices &,
                           Value buffer) { panels.pack(b, inside, buffer); });

  // The copied rows stay in the L2 cache, and each thread gets several tasks.
  Index rows(b, op.getRows());
  int64_t rowBytes = pitch * (panels.hasIntegerInput ? 1 : 4);
  int64_t most = std::clamp<int64_t>(b.machine.l2Bytes / 2 / rowBytes, 32,
                                     panels.hasIntegerInput ? 64 : 128);
  Index height =
      min(roundUp(getEvenBlock(rows, most), kUnpackingRows), max(rows, 1));
  Index fewest = select(b, compare(b, sgt, rows, 4 * kUnpackingRows),
                        kMinSharingColumns, 1);
  Index width =
      roundUp(getEvenBlock(panels.columns, min(max(fewest, panels.columns / 8),
                                               kMaxTaskColumns)),
              panels.width);
  // A row or two take as long as memory does.
  forTiles(b, {rows, panels.columns}, {height, width},
           max(height, 8) * width * (pitch / 4),
           [&](const Box &box) { emitTask(box); });
}

void emitQuantizedMatmul(Emitter &b, LaunchedKernel &kernel,
                         kernel::QuantizedMatmulOp op) {
  QuantizedSchedule(b, op).run(kernel);
}

} // namespace tenon::cpu
