// Structured control flow over `Index`, for the schedules of all targets.

#ifndef TENON_CODEGEN_LOOPBUILDER_H
#define TENON_CODEGEN_LOOPBUILDER_H

#include "tenon/Support/Index.h"

namespace tenon {

using Values = llvm::SmallVector<mlir::Value, 4>;

/// A size for heuristics, which take a dynamic one to be ample.
int64_t estimate(Index size);
int64_t estimate(llvm::ArrayRef<Index> sizes);

class LoopBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  /// A loop that runs at most once is not emitted.
  Values loop(Index begin, Index end, Index step, mlir::ValueRange carried,
              llvm::function_ref<Values(Index, mlir::ValueRange)> body);
  void loop(Index end, llvm::function_ref<void(Index)> body);
  void loops(llvm::ArrayRef<Index> sizes,
             llvm::function_ref<void(Indices)> body);
  /// Gives `body` the start and the extent of each block.
  void blocks(Index size, Index block,
              llvm::function_ref<void(Index, Index)> body);
  /// The size of the block that starts at `begin`.
  static Index getExtent(Index size, Index block, Index begin);

  /// A constant condition leaves one side.
  void branch(mlir::Value condition, llvm::function_ref<void()> thenBody,
              llvm::function_ref<void()> elseBody = nullptr);
  Values choose(mlir::Value condition, llvm::function_ref<Values()> thenBody,
                llvm::function_ref<Values()> elseBody);
};

} // namespace tenon

#endif // TENON_CODEGEN_LOOPBUILDER_H
