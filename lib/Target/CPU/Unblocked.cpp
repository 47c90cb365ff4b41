#include "Unblocked.h"

#include "Vectorizer.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using vector::CombiningKind;

namespace tenon::cpu {

void forRange(Emitter &b, Index begin, Index end,
              function_ref<void(Index)> body) {
  b.loop(begin, end, 1, {}, [&](Index index, ValueRange) {
    body(index);
    return Values();
  });
}

Unblocked::Unblocked(Emitter &b, Type element, Across across)
    : width(b.machine.vectorBytes / getByteSize(element)), b(b),
      type(VectorType::get(width, element)), across(across) {}

Term Unblocked::splat(Value scalar) {
  return {b, vector::BroadcastOp::create(b, type, scalar)};
}

Term Unblocked::get(const View &matrix, Index row, Index column) {
  Index position = matrix.locate({row, column});
  if (across == Across::Matrices)
    return {b, loadVector(b, matrix.buffer, position, 1, {width, width})};
  return splat(memref::LoadOp::create(b, matrix.buffer, position.get(b)));
}

void Unblocked::set(const View &matrix, Index row, Index column, Term value) {
  Index position = matrix.locate({row, column});
  if (across == Across::Matrices)
    return storeVector(b, value, matrix.buffer, position, 1, {width, width});
  memref::StoreOp::create(b, vector::ExtractOp::create(b, Value(value), 0),
                          matrix.buffer, position.get(b));
}

/// Across rows, vectors start at multiples of their width, so that each load
/// finds the whole of an earlier store. A column has room for one more vector.
Values Unblocked::walk(Index begin, Index end, ValueRange carried,
                       function_ref<Values(const Rows &, ValueRange)> body) {
  if (across == Across::Matrices)
    return b.loop(begin, end, 1, carried, [&](Index row, ValueRange sofar) {
      return body({row, getRowNumber(row)}, sofar);
    });
  Term lanes =
      Term(b, arith::ConstantOp::create(b, b.getI32VectorAttr(llvm::to_vector(
                                               llvm::seq(int32_t(width))))))
          .convert<arith::SIToFPOp>(type.getElementType());
  auto step = [&](Index row, ValueRange sofar, bool isEdge) {
    Rows rows{row, getRowNumber(row) + lanes};
    // An offset from the vector's first row is exact in any float.
    if (isEdge)
      rows.isInside = (lanes >= getRowNumber(begin - row)) &
                      (lanes < getRowNumber(end - row));
    return body(rows, sofar);
  };
  Index first = begin / width * width;
  return b.loop(first + width, end, width, step(first, carried, true),
                [&](Index row, ValueRange sofar) {
                  return b.choose(
                      compare(b, arith::CmpIPredicate::sle, row + width, end),
                      [&] { return step(row, sofar, false); },
                      [&] { return step(row, sofar, true); });
                });
}

Term Unblocked::getRowNumber(Index row) {
  return splat(Term(b, row.get(b))
                   .convert<arith::IndexCastOp>(b.getI32Type())
                   .convert<arith::SIToFPOp>(type.getElementType()));
}

Term Unblocked::load(const View &matrix, const Rows &rows, Index column) {
  return {b, loadVector(b, matrix.buffer, matrix.locate({rows.first, column}),
                        1, {width, width})};
}

void Unblocked::update(const View &matrix, Index column, Index begin, Index end,
                       function_ref<Term(const Rows &, Term)> rule) {
  walk(begin, end, {}, [&](const Rows &rows, ValueRange) {
    Term old = load(matrix, rows, column);
    storeVector(b, rows.choose(rule(rows, old), old), matrix.buffer,
                matrix.locate({rows.first, column}), 1, {width, width});
    return Values();
  });
}

Term Unblocked::reduce(CombiningKind kind, double start, Index begin, Index end,
                       function_ref<Term(const Rows &, Term)> step) {
  Value lanes = walk(begin, end, Value(makeConstant(b, type, start)),
                     [&](const Rows &rows, ValueRange sofar) -> Values {
                       Term old(b, sofar[0]);
                       return {rows.choose(step(rows, old), old)};
                     })[0];
  if (across == Across::Matrices)
    return {b, lanes};
  // No extreme is NaN.
  return splat(vector::ReductionOp::create(b, kind, lanes,
                                           kind == CombiningKind::ADD
                                               ? arith::FastMathFlags::reassoc
                                               : arith::FastMathFlags::nnan));
}

Term Unblocked::dot(const View &matrix, Index first, Index second, Index begin,
                    Index end) {
  return reduce(CombiningKind::ADD, 0, begin, end,
                [&](const Rows &rows, Term sum) {
                  return sum.addProduct(load(matrix, rows, first),
                                        load(matrix, rows, second));
                });
}

/// Of the magnitudes that are not NaN.
Term Unblocked::findLargest(const View &matrix, Index column, Index begin,
                            Index end) {
  return reduce(CombiningKind::MAXNUMF, 0, begin, end,
                [&](const Rows &rows, Term largest) {
                  Term own = load(matrix, rows, column).abs();
                  return (own > largest).choose(own, largest);
                });
}

void Unblocked::swapRows(const View &matrix, Index row, Term other, Index rows,
                         Index columns) {
  if (across == Across::Rows) {
    Index known = toRow(b, vector::ExtractOp::create(b, Value(other), 0));
    return b.loop(columns, [&](Index column) {
      Term own = get(matrix, row, column);
      set(matrix, row, column, get(matrix, known, column));
      set(matrix, known, column, own);
    });
  }
  forRange(b, row + 1, rows, [&](Index candidate) {
    Term isChosen = other.eq(getRowNumber(candidate));
    b.loop(columns, [&](Index column) {
      Term own = get(matrix, row, column),
           theirs = get(matrix, candidate, column);
      set(matrix, row, column, isChosen.choose(theirs, own));
      set(matrix, candidate, column, isChosen.choose(own, theirs));
    });
  });
}

Index toRow(Emitter &b, Value number) {
  return {b, Value(Term(b, number)
                       .convert<arith::FPToSIOp>(b.getI32Type())
                       .convert<arith::IndexCastOp>(b.getIndexType()))};
}

void Unblocked::eliminate(const View &source, Index k, const View &target,
                          Index column, Term factor, Index begin, Index end) {
  update(target, column, begin, end, [&](const Rows &rows, Term old) {
    return old.addProduct(load(source, rows, k), -factor);
  });
}

void Unblocked::stepCholesky(const View &matrix, Index k, Index rows,
                             Index columns) {
  Term root = get(matrix, k, k).apply<math::SqrtOp>();
  update(matrix, k, k + 1, rows,
         [&](const Rows &, Term old) { return old / root; });
  set(matrix, k, k, root);
  forRange(b, k + 1, columns, [&](Index j) {
    eliminate(matrix, k, matrix, j, get(matrix, j, k), j, rows);
  });
}

Term Unblocked::stepLu(const View &matrix, Index k, Index rows, Index columns) {
  constexpr double none = std::numeric_limits<double>::infinity();
  Term largest = findLargest(matrix, k, k, rows);
  Term row = reduce(CombiningKind::MINNUMF, none, k, rows,
                    [&](const Rows &own, Term first) {
                      Term isFirst = load(matrix, own, k).abs().eq(largest) &
                                     (own.numbers < first);
                      return isFirst.choose(own.numbers, first);
                    });
  row = row.eq(none).choose(getRowNumber(k), row);
  swapRows(matrix, k, row, rows, columns);
  Term pivot = get(matrix, k, k), divisor = pivot.eq(0).choose(1, pivot);
  update(matrix, k, k + 1, rows,
         [&](const Rows &, Term old) { return old / divisor; });
  forRange(b, k + 1, columns, [&](Index j) {
    eliminate(matrix, k, matrix, j, get(matrix, k, j), k + 1, rows);
  });
  return row;
}

Term Unblocked::stepQr(const View &matrix, Index k, Index rows, Index columns) {
  // The squares are of scaled elements, so they neither overflow nor vanish.
  Term top = get(matrix, k, k), below = findLargest(matrix, k, k + 1, rows);
  Term scale = (top.abs() > below).choose(top.abs(), below);
  scale = scale.eq(0).choose(1, scale);
  Term squares =
      reduce(CombiningKind::ADD, 0, k, rows, [&](const Rows &own, Term sum) {
        Term scaled = load(matrix, own, k) / scale;
        return sum.addProduct(scaled, scaled);
      });
  Term isDone = below.eq(0) & !squares.isNan();
  Term diagonal = isDone.choose(
      top,
      -(squares.apply<math::SqrtOp>() * scale).apply<math::CopySignOp>(top));
  Term tau = isDone.choose(0, (diagonal - top) / diagonal),
       divisor = isDone.choose(1, top - diagonal);
  update(matrix, k, k + 1, rows,
         [&](const Rows &, Term old) { return old / divisor; });
  set(matrix, k, k, top.like(1));
  forRange(b, k + 1, columns, [&](Index j) {
    eliminate(matrix, k, matrix, j, dot(matrix, k, j, k, rows) * tau, k, rows);
  });
  set(matrix, k, k, diagonal);
  return tau;
}

void Unblocked::factorize(StringRef kind, const View &matrix, Index rows,
                          Index columns, const View &coefficients) {
  b.loop(min(rows, columns), [&](Index k) {
    if (kind == "cholesky")
      return stepCholesky(matrix, k, rows, columns);
    set(coefficients, 0, k,
        kind == "lu" ? stepLu(matrix, k, rows, columns)
                     : stepQr(matrix, k, rows, columns));
  });
}

void Unblocked::solve(const View &lower, const View &rhs, Index rows,
                      Index columns, bool isUnit) {
  b.loops({rows, columns}, [&](const Indices &at) {
    Index k = at[0], j = at[1];
    Term solved = isUnit ? get(rhs, k, j) : get(rhs, k, j) / get(lower, k, k);
    set(rhs, k, j, solved);
    eliminate(lower, k, rhs, j, solved, k + 1, rows);
  });
}

} // namespace tenon::cpu
