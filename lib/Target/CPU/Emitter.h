// What the schedules of all stages build with.

#ifndef TENON_LIB_TARGET_CPU_EMITTER_H
#define TENON_LIB_TARGET_CPU_EMITTER_H

#include "tenon/Codegen/Kernel.h"
#include "tenon/Target/CPU/Machine.h"

namespace tenon::cpu {

using Values = llvm::SmallVector<mlir::Value, 4>;

/// The iterations of a loop that one vector covers.
struct Lanes {
  int64_t width = 1;
  /// In a tail: how many lanes are real, which is 1 or more, and their mask.
  Index active = 1;
  mlir::Value mask;
};

/// A size for heuristics, which take a dynamic one to be ample.
int64_t estimate(Index size);
int64_t estimate(llvm::ArrayRef<Index> sizes);

class Emitter : public mlir::ImplicitLocOpBuilder {
public:
  Emitter(mlir::ModuleOp module, Machine machine)
      : ImplicitLocOpBuilder(module.getLoc(), module.getContext()),
        machine(machine), symbols(module) {}

  /// How many f32 a register holds.
  int64_t getWidth() const { return machine.vectorBytes / 4; }

  /// A loop that runs at most once is not emitted.
  Values loop(Index begin, Index end, Index step, mlir::ValueRange carried,
              llvm::function_ref<Values(Index, mlir::ValueRange)> body);
  void loop(Index end, llvm::function_ref<void(Index)> body);
  void loops(llvm::ArrayRef<Index> sizes,
             llvm::function_ref<void(Indices)> body);
  /// Gives `body` the start and the extent of each block.
  void blocks(Index size, Index block,
              llvm::function_ref<void(Index, Index)> body);
  /// Covers `size` iterations with vectors of `width`, and those left over with
  /// masked ones of at most one register.
  void vectors(Index size, int64_t width,
               llvm::function_ref<void(Index, const Lanes &)> body);
  void branch(mlir::Value condition, llvm::function_ref<void()> thenBody,
              llvm::function_ref<void()> elseBody = nullptr);

  /// The first `active` of `width` lanes.
  Lanes getLanes(int64_t width, Index active);
  /// The size of the block that starts at `begin`.
  static Index getExtent(Index size, Index block, Index begin);

  /// Memory of the running thread, until this op runs again.
  mlir::Value allocateScratch(mlir::Type element, Index count);
  /// Starts the body of a new private function, under a guard of the caller's.
  mlir::func::FuncOp beginFunction(llvm::StringRef name,
                                   mlir::TypeRange arguments);

  const Machine machine;
  mlir::SymbolTable symbols;
};

} // namespace tenon::cpu

#endif // TENON_LIB_TARGET_CPU_EMITTER_H
