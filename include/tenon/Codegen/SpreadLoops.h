// The outer loops of a `kernel.serial` that a target spreads over its threads.

#ifndef TENON_CODEGEN_SPREADLOOPS_H
#define TENON_CODEGEN_SPREADLOOPS_H

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tenon/Support/Index.h"

namespace tenon {

struct SpreadLoops {
  llvm::SmallVector<mlir::scf::ForOp> loops;
  /// The iterations of each.
  Indices counts;
};

/// The perfect nest from `outermost` in, for as long as each loop has one of
/// `marks`.
SpreadLoops findSpreadLoops(mlir::ImplicitLocOpBuilder &b,
                            mlir::scf::ForOp outermost,
                            llvm::ArrayRef<llvm::StringRef> marks);

/// Copies what `loops` do at `point` to `b`. With no loops that is all of
/// `outermost`.
void inlineIteration(mlir::ImplicitLocOpBuilder &b, mlir::scf::ForOp outermost,
                     llvm::MutableArrayRef<mlir::scf::ForOp> loops,
                     llvm::ArrayRef<Index> point);

} // namespace tenon

#endif // TENON_CODEGEN_SPREADLOOPS_H
