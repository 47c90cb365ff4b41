// The textbook algorithms, on a copy in f64.

#include "Evaluation.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tenon::interpreter {

namespace {
/// One matrix of a batch.
struct Matrix {
  Matrix(const Tensor &batch, int64_t number)
      : rows(batch.shape.end()[-2]), columns(batch.shape.back()),
        first(static_cast<double *>(batch.data.get()) +
              number * rows * columns) {}
  double &operator()(int64_t row, int64_t column) const {
    return first[row * columns + column];
  }

  int64_t rows, columns;
  double *first;
};
} // namespace

static Tensor copyInF64(Evaluation &e, const Tensor &tensor) {
  return e.generate(
      tensor.shape, [&](Point point) { return tensor.at(point); },
      TenonFloat64);
}

static Point getBatch(const Tensor &matrices) {
  return Point(matrices.shape).drop_back(2);
}

static void forMatrices(Evaluation &e, const Tensor &matrices,
                        function_ref<void(int64_t)> visit) {
  int64_t number = 0;
  e.forEach(getBatch(matrices), [&](Point) { visit(number++); });
}

static Tensor allocateDiagonals(Evaluation &e, const Tensor &matrices,
                                TenonDtype dtype) {
  Shape shape(Point(matrices.shape).drop_back());
  shape.back() = std::min(shape.back(), matrices.shape.back());
  return e.allocate(dtype, shape);
}

static void requireSquare(Evaluation &e, const Tensor &matrices) {
  e.require(matrices.shape.end()[-2] == matrices.shape.back(),
            "has matrices that are not square");
}

static void evaluate(Evaluation &e, CholeskyOp op) {
  Tensor all = copyInF64(e, e.get(op.getInput())),
         info = e.allocate(TenonInt32, getBatch(all));
  requireSquare(e, all);
  forMatrices(e, all, [&](int64_t number) {
    Matrix a(all, number);
    int64_t failedAt = 0;
    for (int64_t i = 0; i < a.rows; ++i) {
      for (int64_t j = 0; j < a.rows; ++j) {
        double rest = a(i, j);
        for (int64_t k = 0; k < j; ++k)
          rest -= a(i, k) * a(j, k);
        a(i, j) = j < i ? rest / a(j, j) : j == i ? std::sqrt(rest) : 0;
      }
      failedAt = failedAt || a(i, i) > 0 ? failedAt : i + 1;
    }
    info.set(number, failedAt);
  });
  e.yield(e.copy(all));
  e.yield(info);
}

static void evaluate(Evaluation &e, LuOp op) {
  Tensor all = copyInF64(e, e.get(op.getInput())),
         pivots = allocateDiagonals(e, all, TenonInt32),
         info = e.allocate(TenonInt32, getBatch(all));
  int64_t steps = pivots.shape.back();
  forMatrices(e, all, [&](int64_t number) {
    Matrix a(all, number);
    int64_t firstZero = 0;
    for (int64_t k = 0; k < steps; ++k) {
      int64_t pivot = k;
      for (int64_t i = k; i < a.rows; ++i)
        pivot = std::abs(a(i, k)) > std::abs(a(pivot, k)) ? i : pivot;
      pivots.set(number * steps + k, pivot + 1);
      for (int64_t j = 0; j < a.columns; ++j)
        std::swap(a(k, j), a(pivot, j));
      firstZero = firstZero || a(k, k) != 0 ? firstZero : k + 1;
      for (int64_t i = k + 1; i < a.rows; ++i) {
        a(i, k) /= a(k, k) == 0 ? 1 : a(k, k);
        for (int64_t j = k + 1; j < a.columns; ++j)
          a(i, j) -= a(i, k) * a(k, j);
      }
    }
    info.set(number, firstZero);
  });
  e.yield(e.copy(all));
  e.yield(pivots);
  e.yield(info);
}

/// Clears column `k` below the diagonal, and returns the reflection's `tau`.
static double reflect(const Matrix &a, int64_t k) {
  double below = 0, top = a(k, k);
  for (int64_t i = k + 1; i < a.rows; ++i)
    below = std::hypot(below, a(i, k));
  if (below == 0)
    return 0;
  a(k, k) = -std::copysign(std::hypot(top, below), top);
  double tau = (a(k, k) - top) / a(k, k);
  for (int64_t i = k + 1; i < a.rows; ++i)
    a(i, k) /= top - a(k, k);
  for (int64_t j = k + 1; j < a.columns; ++j) {
    double projection = a(k, j);
    for (int64_t i = k + 1; i < a.rows; ++i)
      projection += a(i, k) * a(i, j);
    for (int64_t i = k; i < a.rows; ++i)
      a(i, j) -= tau * projection * (i == k ? 1 : a(i, k));
  }
  return tau;
}

static void evaluate(Evaluation &e, QrOp op) {
  const Tensor &input = e.get(op.getInput());
  Tensor all = copyInF64(e, input),
         tau = allocateDiagonals(e, all, input.dtype);
  forMatrices(e, all, [&](int64_t number) {
    for (int64_t k = 0; k < tau.shape.back(); ++k)
      tau.set(number * tau.shape.back() + k, reflect({all, number}, k));
  });
  e.yield(e.copy(all));
  e.yield(tau);
}

static void evaluate(Evaluation &e, TriangularSolveOp op) {
  Tensor matrices = copyInF64(e, e.get(op.getMatrix())),
         all = copyInF64(e, e.get(op.getRhs()));
  requireSquare(e, matrices);
  e.require(Point(matrices.shape).drop_back() == Point(all.shape).drop_back(),
            "has operands whose sizes differ");
  forMatrices(e, all, [&](int64_t number) {
    Matrix a(matrices, number), x(all, number);
    auto place = [&](int64_t step) {
      return op.getUpper() ? a.rows - 1 - step : step;
    };
    for (int64_t j = 0; j < x.columns; ++j) {
      for (int64_t step = 0; step < a.rows; ++step) {
        int64_t i = place(step);
        for (int64_t done = 0; done < step; ++done)
          x(i, j) -= a(i, place(done)) * x(place(done), j);
        x(i, j) /= op.getUnit() ? 1 : a(i, i);
      }
    }
  });
  e.yield(e.copy(all));
}

static void evaluate(Evaluation &e, SwapRowsOp op) {
  Tensor all = e.copy(e.get(op.getInput()));
  const Tensor &pivots = e.get(op.getPivots());
  int64_t rows = all.shape.end()[-2], columns = all.shape.back(),
          steps = pivots.shape.back();
  e.require(getBatch(all) == Point(pivots.shape).drop_back(),
            "has operands whose sizes differ");
  e.require(steps <= rows, "has more pivots than rows");
  forMatrices(e, all, [&](int64_t number) {
    for (int64_t k = 0; k < steps; ++k) {
      int64_t pivot = pivots[number * steps + k].getInteger() - 1;
      if (!e.require(0 <= pivot && pivot < rows,
                     "has a pivot that is out of range", TenonIndexError))
        return;
      for (int64_t j = 0; j < columns; ++j) {
        auto place = [&](int64_t i) {
          return (number * rows + i) * columns + j;
        };
        Element own = all[place(k)];
        all.set(place(k), all[place(pivot)]);
        all.set(place(pivot), own);
      }
    }
  });
  e.yield(all);
}

bool evaluateMatrixOp(Evaluation &e) {
  TypeSwitch<Operation *>(e.op)
      .Case<CholeskyOp, LuOp, QrOp, TriangularSolveOp, SwapRowsOp>(
          [&](auto op) { evaluate(e, op); });
  return !e.results.empty();
}

} // namespace tenon::interpreter
