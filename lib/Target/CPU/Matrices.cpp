// Small matrices take a lane each. Larger ones take a thread each, or all the
// threads if they are too few for that.

#include "Blocked.h"
#include "Tiling.h"
#include "Unblocked.h"

using namespace mlir;
using enum arith::CmpIPredicate;

namespace tenon::cpu {

static constexpr int64_t kMaxLaneSide = 16;
/// With this many matrices, threads do not share one.
static constexpr int64_t kMinSeparateCount = 4;

namespace {
/// Some matrices of a dense batch, with an element of each in every vector.
struct Interleaved {
  Interleaved(Emitter &b, const View &batch, const Box &box, Index rows,
              Index columns, int64_t width)
      : b(b), sizes{box.extent[0], rows * columns},
        view{b.allocateScratch(batch.getElementType(), sizes[1] * width),
             0,
             {columns * width, width}},
        first(box.begin[0]), width(width) {}

  View read(const View &batch) const {
    // A stray denormal in a spare lane would be slow.
    b.branch(compare(b, slt, sizes[0], width),
             [&] { fillBuffer(b, view.buffer, sizes[1] * width, 1); });
    emitCopy(b, sizes, select(batch), {view.buffer, 0, {1, width}});
    return view;
  }
  void write(const View &batch) const {
    emitCopy(b, sizes, {view.buffer, 0, {1, width}}, select(batch));
  }
  View select(const View &batch) const {
    return {batch.buffer, batch.offset + first * sizes[1], {sizes[1], 1}};
  }

  Emitter &b;
  Indices sizes;
  View view;
  Index first;
  int64_t width;
};
} // namespace

static View getMatrix(const View &batch, Index number, Index rows,
                      Index columns) {
  return {batch.buffer, batch.offset + number * rows * columns, {columns, 1}};
}

static void forMatrices(Emitter &b, Type element, Index count, Index rows,
                        Index columns,
                        function_ref<void(Unblocked, const Box &)> inLanes,
                        function_ref<void(Blocked, Index)> alone) {
  Unblocked lanes(b, element, Unblocked::Across::Matrices);
  Index work = rows * rows * columns;
  auto inBlocks = [&] {
    b.branch(
        compare(b, sge, count, kMinSeparateCount),
        [&] {
          forTiles(b, count, Index(1), work, [&](const Box &box) {
            alone({b, element, /*usesThreads=*/false}, box.begin[0]);
          });
        },
        [&] {
          b.loop(count, [&](Index number) {
            alone({b, element, /*usesThreads=*/true}, number);
          });
        });
  };
  b.branch(
      compare(b, sle, max(rows, columns), kMaxLaneSide),
      [&] {
        forTiles(b, count, Index(lanes.width), work * lanes.width,
                 [&](const Box &box) { inLanes(lanes, box); });
      },
      inBlocks);
}

void emitFactorize(Emitter &b, kernel::FactorizeOp op) {
  View input = View::read(b, op.getInput()),
       factors = View::read(b, op.getFactors()),
       coefficients = View::read(b, op.getCoefficients());
  Index rows(b, op.getRows()), columns(b, op.getColumns()),
      steps = min(rows, columns);
  auto inLanes = [&](Unblocked lanes, const Box &box) {
    Interleaved matrices(b, input, box, rows, columns, lanes.width),
        found(b, input, box, 1, steps, lanes.width);
    lanes.factorize(op.getKind(), matrices.read(input), rows, columns,
                    found.view);
    matrices.write(factors);
    if (op.getKind() != "cholesky")
      found.write(coefficients);
  };
  auto alone = [&](Blocked blocked, Index number) {
    View matrix = getMatrix(factors, number, rows, columns);
    emitCopy(b, {rows, columns}, getMatrix(input, number, rows, columns),
             matrix);
    blocked.factorize(op.getKind(), matrix, rows, columns,
                      getMatrix(coefficients, number, 1, steps));
  };
  forMatrices(b, input.getElementType(), {b, op.getCount()}, rows, columns,
              inLanes, alone);
}

void emitTriangularSolve(Emitter &b, kernel::TriangularSolveOp op) {
  View matrix = View::read(b, op.getMatrix()), rhs = View::read(b, op.getRhs()),
       output = View::read(b, op.getOutput());
  Index rows(b, op.getRows()), columns(b, op.getColumns());
  // Read backwards, an upper triangle is a lower one.
  auto orientRows = [&](View view) {
    if (op.getUpper()) {
      view = view.skipRows(rows - 1);
      view.strides[0] = 0 - view.strides[0];
    }
    return view;
  };
  auto orient = [&](const View &view) {
    return orientRows(orientRows(view).transpose()).transpose();
  };
  auto inLanes = [&](Unblocked lanes, const Box &box) {
    Interleaved triangles(b, matrix, box, rows, rows, lanes.width),
        solutions(b, rhs, box, rows, columns, lanes.width);
    View lower = orient(triangles.read(matrix));
    lanes.solve(lower, orientRows(solutions.read(rhs)), rows, columns,
                op.getUnit());
    solutions.write(output);
  };
  auto alone = [&](Blocked blocked, Index number) {
    blocked.solve(orient(getMatrix(matrix, number, rows, rows)),
                  orientRows(getMatrix(rhs, number, rows, columns)),
                  orientRows(getMatrix(output, number, rows, columns)), rows,
                  columns, op.getUnit());
  };
  forMatrices(b, rhs.getElementType(), {b, op.getCount()}, rows, columns,
              inLanes, alone);
}

} // namespace tenon::cpu
