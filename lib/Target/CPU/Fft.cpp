// A short transform gives each lane a row. A long one is read as a matrix, and
// takes four steps (Bailey, 1990): transforms of the columns, a product with
// twiddle factors, a transposition, and transforms of the new columns.
//
// The inverse is the forward transform with the real and the imaginary parts
// swapped, before and after.

#include "LaneFft.h"
#include "PackAhead.h"
#include "Tiling.h"
#include "Vectorizer.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tenon::cpu {

/// A shorter transform would leave lanes of its matrix empty, or gains little.
static constexpr int64_t kMinMatrixLength = 256;

namespace {
class FftSchedule {
public:
  FftSchedule(Emitter &b, kernel::FftOp op)
      : b(b), input(View::read(b, op.getInput())),
        output(View::read(b, op.getOutput())),
        roots(View::read(b, op.getRoots())), rows(b, op.getRows()),
        length(int64_t(op.getLength())), isReal(op.getReal()),
        isInverse(op.getInverse()),
        scale(op.getScale().convertToDouble() / (isReal && !isInverse ? 2 : 1)),
        fft(b, roots, isReal ? 2 * length : length), width(fft.width) {}

  void run(LaunchedKernel &kernel);

private:
  ComplexTerm orient(ComplexTerm value) const {
    return isInverse ? ComplexTerm{value.im, value.re} : value;
  }
  void transformRows(Index first, Index count);

  int64_t chooseHeight() const;
  void packTwiddles(const View &table, Value buffer);
  ComplexTerm loadPairs(Index row, Index k, Index count);
  void storePairs(Index row, Index k, Index count, ComplexTerm value);
  ComplexTerm loadPlanes(const View &planes, Index k);
  void storePlanes(const View &planes, Index k, Index count, ComplexTerm value);
  View allocatePlanes();
  ComplexTerm untangleAt(const View &planes, Index k);
  void transposeStrip(const ComplexVectors &strip, const ComplexVectors &matrix,
                      Index column);
  void transformMatrix(function_ref<ComplexTerm(Index, Index)> load,
                       function_ref<void(Index, Index, ComplexTerm)> store);
  void transformLongRow(Index row);

  Emitter &b;
  View input, output, roots;
  Index rows;
  int64_t length;
  bool isReal, isInverse;
  double scale;
  LaneFft fft;
  int64_t width;
  /// The matrix of a long row.
  int64_t height = 0, columns = 0;
  /// For each vector of columns, the factor of each row.
  ComplexVectors twiddles{};
};
} // namespace

void FftSchedule::transformRows(Index first, Index count) {
  int64_t given = length + (isReal && isInverse),
          made = length + (isReal && !isInverse);
  ComplexVectors source = fft.allocate(given), result = fft.allocate(made);
  // A stray denormal in a spare lane would be slow.
  b.branch(compare(b, arith::CmpIPredicate::slt, count, width),
           [&] { fillBuffer(b, source.buffer, 2 * given * width, 0); });
  auto describe = [&](const View &view) -> View {
    return {view.buffer, view.locate({first, 0}), {view.strides[0], 1}};
  };
  emitCopy(b, {count, 2 * given}, describe(input),
           {source.buffer, 0, {1, width}});
  auto untangleFrom = [&](const ComplexVectors &list, Index k) {
    return untangle(list.load(b, k), list.load(b, length - k),
                    fft.broadcastRoot(k, 2 * length), isInverse);
  };
  if (isReal && isInverse)
    for (int64_t end : {int64_t(0), length}) {
      Term real = source.load(b, end).re;
      source.store(b, end, {real, real.like(0)});
    }
  ComplexVectors raw = made > length ? fft.allocate(made) : result;
  fft.emit(
      length,
      [&](Index k) {
        return orient(given > length ? untangleFrom(source, k)
                                     : source.load(b, k));
      },
      [&](Index k, ComplexTerm value) {
        raw.store(b, k, orient(value) * scale);
      });
  if (made > length) {
    raw.store(b, length, raw.load(b, 0));
    b.loop(made, [&](Index k) { result.store(b, k, untangleFrom(raw, k)); });
  }
  emitCopy(b, {count, 2 * made}, {result.buffer, 0, {1, width}},
           describe(output));
}

/// Of the matrix with the fewest vectors, and then the one nearest to a square.
int64_t FftSchedule::chooseHeight() const {
  auto getCost = [&](int64_t side) {
    int64_t other = length / side;
    return std::pair(llvm::divideCeilSigned(side, width) * other +
                         llvm::divideCeilSigned(other, width) * side,
                     side + other);
  };
  int64_t best = 1;
  for (int64_t side = 2; side * side <= length; ++side)
    if (length % side == 0 && getCost(side) < getCost(best))
      best = side;
  return best;
}

void FftSchedule::packTwiddles(const View &table, Value buffer) {
  int64_t spacing = isReal ? 2 : 1;
  b.blocks(columns, width, [&](Index column, Index count) {
    Lanes lanes = b.getLanes(width, count);
    b.loop(height, [&](Index row) {
      auto part = [&](int64_t which) {
        return Term(b, loadVector(b, table.buffer,
                                  table.locate({which, row * column * spacing}),
                                  table.strides[1] * row * spacing, lanes));
      };
      ComplexVectors{buffer, width}.store(b, column / width * height + row,
                                          {part(0), part(1)});
    });
  });
}

/// The processor does not prefetch along a column, so these fetch the next row.
ComplexTerm FftSchedule::loadPairs(Index row, Index k, Index count) {
  Values halves;
  for (int64_t half : {0, 1}) {
    Index position = input.locate({row, k * 2 + half * width});
    Lanes lanes = b.getLanes(width, min(count * 2 - half * width, width));
    halves.push_back(loadVector(b, input.buffer, position, 1, lanes));
    b.prefetch(input.buffer, position + input.strides[0]);
  }
  auto pick = [&](int64_t part) {
    auto lanes = llvm::map_to_vector(
        llvm::seq(width), [&](int64_t lane) { return 2 * lane + part; });
    return Term(b, vector::ShuffleOp::create(b, halves[0], halves[1], lanes));
  };
  return {pick(0), pick(1)};
}

void FftSchedule::storePairs(Index row, Index k, Index count,
                             ComplexTerm value) {
  for (int64_t half : {0, 1}) {
    auto picks = llvm::map_to_vector(llvm::seq(width), [&](int64_t lane) {
      return (half * width + lane) / 2 + lane % 2 * width;
    });
    Index position = output.locate({row, k * 2 + half * width});
    storeVector(b, vector::ShuffleOp::create(b, value.re, value.im, picks),
                output.buffer, position, 1,
                b.getLanes(width, min(count * 2 - half * width, width)));
    b.prefetch(output.buffer, position + output.strides[0]);
  }
}

ComplexTerm FftSchedule::loadPlanes(const View &planes, Index k) {
  auto part = [&](int64_t which) {
    return Term(b, loadVector(b, planes.buffer, planes.locate({which, k}),
                              planes.strides[1], {width, width}));
  };
  return {part(0), part(1)};
}

/// The real parts of a row, and then the imaginary ones. Each has a vector of
/// zeros before and after, so that no load needs a mask.
View FftSchedule::allocatePlanes() {
  int64_t pitch = (length / width + 3) * width;
  View planes{
      b.allocateScratch(input.getElementType(), 2 * pitch), width, {pitch, 1}};
  Term zeros =
      makeConstant(b, VectorType::get(width, input.getElementType()), 0);
  for (int64_t k : {-width, length})
    storePlanes(planes, k, width, {zeros, zeros});
  return planes;
}

void FftSchedule::storePlanes(const View &planes, Index k, Index count,
                              ComplexTerm value) {
  Lanes lanes = b.getLanes(width, count);
  storeVector(b, value.re, planes.buffer, planes.locate({0, k}), 1, lanes);
  storeVector(b, value.im, planes.buffer, planes.locate({1, k}), 1, lanes);
}

ComplexTerm FftSchedule::untangleAt(const View &planes, Index k) {
  View backwards{
      planes.buffer, planes.locate({0, length}), {planes.strides[0], -1}};
  return untangle(loadPlanes(planes, k), loadPlanes(backwards, k),
                  loadPlanes(roots, k), isInverse);
}

/// `strip` has the rows of one vector of columns. `matrix` has, for each vector
/// of rows, the columns.
void FftSchedule::transposeStrip(const ComplexVectors &strip,
                                 const ComplexVectors &matrix, Index column) {
  int64_t pitch = llvm::divideCeilSigned(columns, width) * width;
  Lanes lanes{width, width};
  b.blocks(height, width, [&](Index first, Index count) {
    b.loop(2, [&](Index part) {
      Values square;
      for (int64_t row = 0; row < width; ++row)
        square.push_back(loadVector(
            b, strip.buffer, ((first + min(row, count - 1)) * 2 + part) * width,
            1, lanes));
      transposeSquare(b, square);
      Index number = first / width * pitch + column;
      for (auto [place, vector] : llvm::enumerate(square))
        storeVector(b, vector, matrix.buffer,
                    ((number + int64_t(place)) * 2 + part) * width, 1, lanes);
    });
  });
}

/// Both callbacks take the first element of a vector, and how many it has.
void FftSchedule::transformMatrix(
    function_ref<ComplexTerm(Index, Index)> load,
    function_ref<void(Index, Index, ComplexTerm)> store) {
  int64_t pitch = llvm::divideCeilSigned(columns, width) * width;
  ComplexVectors strip = fft.allocate(height),
                 matrix = fft.allocate(llvm::divideCeilSigned(height, width) *
                                       pitch);
  b.blocks(columns, width, [&](Index column, Index count) {
    fft.emit(
        height,
        [&](Index row) { return orient(load(row * columns + column, count)); },
        [&](Index row, ComplexTerm value) {
          strip.store(b, row,
                      value * twiddles.load(b, column / width * height + row));
        });
    transposeStrip(strip, matrix, column);
  });
  b.blocks(height, width, [&](Index row, Index count) {
    fft.emit(
        columns,
        [&](Index column) {
          return matrix.load(b, row / width * pitch + column);
        },
        [&](Index column, ComplexTerm value) {
          store(column * height + row, count, orient(value) * scale);
        });
  });
}

void FftSchedule::transformLongRow(Index row) {
  auto read = [&](Index k, Index count) { return loadPairs(row, k, count); };
  auto write = [&](Index k, Index count, ComplexTerm value) {
    storePairs(row, k, count, value);
  };
  if (!isReal)
    return transformMatrix(read, write);
  View planes = allocatePlanes();
  auto keep = [&](Index k, Index count, ComplexTerm value) {
    storePlanes(planes, k, count, value);
  };
  // The whole vectors of `length + 1` elements, and then the rest.
  auto forVectors = [&](function_ref<void(Index, Index)> body) {
    int64_t whole = length / width;
    b.loop(whole, [&](Index number) { body(number * width, width); });
    body(whole * width, length % width + 1);
  };
  if (!isInverse) {
    transformMatrix(read, keep);
    keep(length, 1, loadPlanes(planes, 0));
    return forVectors(
        [&](Index k, Index count) { write(k, count, untangleAt(planes, k)); });
  }
  forVectors([&](Index k, Index count) { keep(k, count, read(k, count)); });
  for (int64_t end : {int64_t(0), length})
    memref::StoreOp::create(b, makeConstant(b, input.getElementType(), 0),
                            planes.buffer, planes.locate({1, end}).get(b));
  transformMatrix([&](Index k, Index) { return untangleAt(planes, k); }, write);
}

void FftSchedule::run(LaunchedKernel &kernel) {
  int64_t work = length * 4 * (llvm::Log2_64(length) + 1);
  if (length < kMinMatrixLength)
    return forTiles(b, rows, Index(width), work * width, [&](const Box &box) {
      transformRows(box.begin[0], box.extent[0]);
    });
  height = chooseHeight();
  columns = length / height;
  twiddles = {kernel.packAhead(
                  b, {roots}, {}, roots.getElementType(),
                  2 * height * llvm::divideCeilSigned(columns, width) * width,
                  [&](ArrayRef<View> inside, const Indices &, Value buffer) {
                    packTwiddles(inside.front(), buffer);
                  }),
              width};
  forTiles(b, rows, Index(1), work,
           [&](const Box &box) { transformLongRow(box.begin[0]); });
}

void emitFft(Emitter &b, LaunchedKernel &kernel, kernel::FftOp op) {
  FftSchedule(b, op).run(kernel);
}

} // namespace tenon::cpu
