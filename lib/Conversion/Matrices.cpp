#include "Lowering.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "tenon/Dialect/Structured/Ops.h"

using namespace mlir;
using enum arith::CmpIPredicate;

namespace tenon {

/// A float can count this many rows.
static constexpr int64_t kMaxPivotRows = 1 << 24;
static constexpr StringLiteral kMismatch = "has operands whose sizes differ";

namespace {
/// A tensor with one dimension for its batch.
struct Batch {
  Batch(Lowering &b, Value tensor, unsigned innerRank = 2)
      : b(b), flat(b.get(tensor)),
        shape(ArrayRef(flat.sizes).drop_back(innerRank)) {
    Indices sizes{product(shape)};
    llvm::append_range(sizes, ArrayRef(flat.sizes).take_back(innerRank));
    flat = b.reshape(flat, sizes);
  }

  /// Gives a tensor like `flat` the dimensions of the batch.
  Planes restore(const Planes &tensor) const {
    Indices sizes = shape;
    llvm::append_range(sizes, llvm::drop_begin(tensor.sizes));
    return b.reshape(tensor, sizes);
  }
  void requireSquare() const {
    b.requireEqual(flat.sizes[1], flat.sizes[2],
                   "has matrices that are not square");
  }
  void requireLike(const Batch &other) const {
    for (auto [own, theirs] : llvm::zip(shape, other.shape))
      b.requireEqual(own, theirs, kMismatch);
  }

  Lowering &b;
  Planes flat;
  Indices shape;
};
} // namespace

static std::array<Planes, 2> factorize(Lowering &b, const Planes &matrices,
                                       StringRef kind) {
  Indices diagonals{matrices.sizes[0],
                    min(matrices.sizes[1], matrices.sizes[2])};
  auto [known, dynamic] = decomposeMixedValues(foldAll(b, matrices.sizes));
  auto op = structured::FactorizeOp::create(
      b, matrices.parts[0].getType(),
      RankedTensorType::get(decomposeMixedValues(foldAll(b, diagonals)).first,
                            matrices.dtype),
      kind, matrices.parts[0], dynamic, known);
  return {{{{op.getFactors()}, matrices.sizes, matrices.dtype},
           {{op.getCoefficients()}, diagonals, matrices.dtype}}};
}

/// For each matrix, the place from 1 of the first bad element of its diagonal,
/// or 0.
static Planes findFailure(Lowering &b, const Planes &factors, Index steps,
                          function_ref<Term(Term)> isBad) {
  Type type = b.getI32Type();
  Index count = factors.sizes[0];
  Planes places = b.map({count, steps}, type, {}, [&](ValueRange) -> Parts {
    Index k = b.getLoopIndex(1);
    Term element(b, b.extract(factors, {b.getLoopIndex(0), k, k})[0]);
    return {isBad(element).choose(
        Term(b, k.get(b)).convert<arith::IndexCastOp>(type), -1)};
  });
  auto takeEarlier = [&](ValueRange own, Value first) -> Value {
    return arith::MinUIOp::create(b, own[0], first);
  };
  Value first =
      b.reduce(count, b.getLoops(0, 1), 2, b.read(places, places.sizes),
               {makeConstant(b, type, -1), takeEarlier});
  return b.map(count, type, Input{first, b.getLoops(0, 1)},
               [&](ValueRange own) -> Parts { return {Term(b, own[0]) + 1}; });
}

static LogicalResult lowerCholesky(Lowering &b, CholeskyOp op) {
  Batch input(b, op.getInput());
  input.requireSquare();
  Planes factors = factorize(b, input.flat, "cholesky")[0];
  auto clearUpper = [&](ValueRange own) -> Parts {
    Term isLower(b, compare(b, sge, b.getLoopIndex(1), b.getLoopIndex(2)));
    return {isLower.choose({b, own[0]}, 0)};
  };
  Planes lower = b.map(factors.sizes, factors.dtype,
                       b.read(factors, factors.sizes), clearUpper);
  Planes info = findFailure(b, factors, factors.sizes[1],
                            [](Term element) { return !(element > 0); });
  return b.replace({input.restore(lower), input.restore(info)});
}

static LogicalResult lowerLu(Lowering &b, LuOp op) {
  Batch input(b, op.getInput());
  b.requireAtMost(input.flat.sizes[1], kMaxPivotRows, "has too many rows");
  auto [factors, rows] = factorize(b, input.flat, "lu");
  Planes pivots = b.map(
      rows.sizes, b.getI32Type(), b.read(rows, rows.sizes),
      [&](ValueRange own) -> Parts {
        return {Term(b, own[0]).convert<arith::FPToSIOp>(b.getI32Type()) + 1};
      });
  Planes info = findFailure(b, factors, rows.sizes[1],
                            [](Term element) { return element.eq(0); });
  return b.replace(
      {input.restore(factors), input.restore(pivots), input.restore(info)});
}

static LogicalResult lowerQr(Lowering &b, QrOp op) {
  Batch input(b, op.getInput());
  auto [factors, tau] = factorize(b, input.flat, "qr");
  return b.replace({input.restore(factors), input.restore(tau)});
}

static LogicalResult lowerTriangularSolve(Lowering &b, TriangularSolveOp op) {
  Batch matrix(b, op.getMatrix()), rhs(b, op.getRhs());
  matrix.requireSquare();
  matrix.requireLike(rhs);
  b.requireEqual(matrix.flat.sizes[1], rhs.flat.sizes[1], kMismatch);
  auto [known, dynamic] = decomposeMixedValues(foldAll(b, rhs.flat.sizes));
  Planes result = rhs.flat;
  result.parts = {structured::TriangularSolveOp::create(
      b, rhs.flat.parts[0].getType(), matrix.flat.parts[0], rhs.flat.parts[0],
      dynamic, known, op.getUpper(), op.getUnit())};
  return b.replace(rhs.restore(result));
}

static LogicalResult lowerSwapRows(Lowering &b, SwapRowsOp op) {
  Batch input(b, op.getInput()), pivots(b, op.getPivots(), 1);
  input.requireLike(pivots);
  Indices sizes = input.flat.sizes;
  b.requireAtMost(pivots.flat.sizes[1], sizes[1], "has more pivots than rows");
  auto check = [&](ValueRange own) -> Parts {
    Term row =
        Term(b, own[0]).convert<arith::IndexCastOp>(b.getIndexType()) - 1;
    Term isValid = row.unsignedLess(Term(b, sizes[1].get(b)));
    b.require(isValid, "has a pivot that is out of range", {TenonIndexError});
    return {isValid.choose(row, 0).convert<arith::IndexCastOp>(b.getI32Type())};
  };
  Planes rows = b.map(pivots.flat.sizes, b.getI32Type(),
                      b.read(pivots.flat, pivots.flat.sizes), check);
  // The swaps are made on the rows' numbers, and the rows move once.
  Planes order =
      b.map({sizes[0], sizes[1]}, b.getI32Type(), {}, [&](ValueRange) -> Parts {
        return {Term(b, b.getLoopIndex(1).get(b))
                    .convert<arith::IndexCastOp>(b.getI32Type())};
      });
  auto swapAll = [&](ArrayRef<Index> matrix, ValueRange start) {
    auto swap = [&](ArrayRef<Index> step, ValueRange sofar) -> Parts {
      Value other = Term(b, b.extract(rows, {matrix[0], step[0]})[0])
                        .convert<arith::IndexCastOp>(b.getIndexType());
      return {b.swapElements(sofar[0], {matrix[0], step[0]},
                             {matrix[0], Index(b, other)})};
    };
    return b.loops(rows.sizes[1], {}, start, swap);
  };
  if (!product(rows.sizes).is(0))
    order.parts = b.loops(sizes[0], kIndependentAttr, order.parts, swapAll);
  auto gather = [&](ValueRange own) {
    Value row = Term(b, own[0]).convert<arith::IndexCastOp>(b.getIndexType());
    return b.extract(input.flat,
                     {b.getLoopIndex(0), Index(b, row), b.getLoopIndex(2)});
  };
  return b.replace(
      input.restore(b.map(sizes, input.flat.dtype,
                          Input{order.parts[0], b.getLoops(0, 2)}, gather)));
}

void addMatrixLowerings(LoweringSet &set) {
  set.add(lowerCholesky).add(lowerLu).add(lowerQr);
  set.add(lowerTriangularSolve).add(lowerSwapRows);
}

} // namespace tenon
