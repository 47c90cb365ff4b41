// Factorizations and solves that take one column at a time, on scratch memory.

#ifndef TENON_LIB_TARGET_CPU_UNBLOCKED_H
#define TENON_LIB_TARGET_CPU_UNBLOCKED_H

#include "Emitter.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tenon/Support/Term.h"

namespace tenon::cpu {

/// Each algorithm is written once, for two ways to fill a vector.
class Unblocked {
public:
  enum class Across : uint8_t {
    /// Each lane has a matrix of its own, so an element is a whole vector.
    Matrices,
    /// There is one matrix, whose columns are contiguous.
    Rows,
  };

  Unblocked(Emitter &b, mlir::Type element, Across across);

  /// In place, as `structured.factorize`. `coefficients` is a view of one row.
  void factorize(llvm::StringRef kind, const View &matrix, Index rows,
                 Index columns, const View &coefficients);
  /// Replaces `rhs` by the solution for a lower triangle.
  void solve(const View &lower, const View &rhs, Index rows, Index columns,
             bool isUnit);
  /// The dot product of two columns, from row `begin` on.
  Term dot(const View &matrix, Index first, Index second, Index begin,
           Index end);

  /// An element, in all the lanes of its matrix.
  Term get(const View &matrix, Index row, Index column);
  void set(const View &matrix, Index row, Index column, Term value);

  const int64_t width;

private:
  /// The rows that one vector covers.
  struct Rows {
    Index first;
    /// The row of each lane, as a float.
    Term numbers;
    /// Which lanes are in the loop's range, unless all are.
    std::optional<Term> isInside;

    Term choose(Term inside, Term outside) const {
      return isInside ? isInside->choose(inside, outside) : inside;
    }
  };

  Values walk(Index begin, Index end, mlir::ValueRange carried,
              llvm::function_ref<Values(const Rows &, mlir::ValueRange)> body);
  Term load(const View &matrix, const Rows &rows, Index column);
  void update(const View &matrix, Index column, Index begin, Index end,
              llvm::function_ref<Term(const Rows &, Term)> rule);
  /// `step` adds some rows to the accumulator.
  Term reduce(mlir::vector::CombiningKind kind, double start, Index begin,
              Index end, llvm::function_ref<Term(const Rows &, Term)> step);
  Term splat(mlir::Value scalar);
  Term getRowNumber(Index row);
  Term findLargest(const View &matrix, Index column, Index begin, Index end);
  void swapRows(const View &matrix, Index row, Term other, Index rows,
                Index columns);
  /// Subtracts `factor` times column `k` of `source` from a column of `target`.
  void eliminate(const View &source, Index k, const View &target, Index column,
                 Term factor, Index begin, Index end);

  void stepCholesky(const View &matrix, Index k, Index rows, Index columns);
  /// These return the step's coefficient.
  Term stepLu(const View &matrix, Index k, Index rows, Index columns);
  Term stepQr(const View &matrix, Index k, Index rows, Index columns);

  Emitter &b;
  mlir::VectorType type;
  Across across;
};

/// The row that a coefficient of LU names.
Index toRow(Emitter &b, mlir::Value number);

/// The loop from `begin` up to `end`.
void forRange(Emitter &b, Index begin, Index end,
              llvm::function_ref<void(Index)> body);

} // namespace tenon::cpu

#endif // TENON_LIB_TARGET_CPU_UNBLOCKED_H
