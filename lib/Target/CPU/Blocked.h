// Factorizations and solves of one large matrix, with most of their work in the
// matmul's microkernel.

#ifndef TENON_LIB_TARGET_CPU_BLOCKED_H
#define TENON_LIB_TARGET_CPU_BLOCKED_H

#include "Emitter.h"

namespace tenon::cpu {

/// The views have two dimensions, and the results adjacent columns.
class Blocked {
public:
  /// With `usesThreads`, all threads share the one matrix.
  Blocked(Emitter &b, mlir::Type element, bool usesThreads);

  /// In place, as `structured.factorize`. `coefficients` has one row.
  void factorize(llvm::StringRef kind, const View &matrix, Index rows,
                 Index columns, const View &coefficients);
  /// Stores the solution for a lower triangle in `result`.
  void solve(const View &lower, const View &rhs, const View &result, Index rows,
             Index columns, bool isUnit);

private:
  /// A matrix as the left operand of the microkernel.
  struct Factor {
    View view;
    mlir::Value rowStarts;
  };
  Factor prepare(const View &matrix, Index rows);
  /// `panel` is the microkernel's right operand, with `depth` rows.
  void multiply(const Factor &lhs, Index rows, Index depth, mlir::Value panel,
                const View &result, Index columns, bool adds);
  /// Gives `body` the start and the width of each panel of columns.
  void forPanels(Index begin, Index end, Index rows,
                 llvm::function_ref<void(Index, Index)> body);
  mlir::Value pack(const View &source, Index rows, Index columns, bool negates);
  mlir::Value solveDiagonalBlock(const View &lower, const View &block,
                                 Index rows, Index columns, bool isUnit);
  void swapRows(const View &matrix, Index columns, Index first, Index count,
                const View &pivots);
  View prepareReflectors(const View &strip, Index rows, Index count,
                         const View &tau);

  Emitter &b;
  mlir::Type element;
  bool usesThreads;
  int64_t width, panelWidth;
};

} // namespace tenon::cpu

#endif // TENON_LIB_TARGET_CPU_BLOCKED_H
