// The builder that every CPU schedule emits its code with.

#ifndef TENON_LIB_TARGET_CPU_EMITTER_H
#define TENON_LIB_TARGET_CPU_EMITTER_H

#include "tenon/Codegen/LoopBuilder.h"
#include "tenon/Codegen/Stage.h"
#include "tenon/Target/CPU/Machine.h"

namespace tenon::cpu {

inline constexpr int64_t kCacheLine = 64;

/// The iterations of a loop that one vector covers.
struct Lanes {
  int64_t width = 1;
  /// In a tail: how many lanes are real, which is 1 or more, and their mask.
  Index active = 1;
  mlir::Value mask;
};

class Emitter : public LoopBuilder {
public:
  Emitter(mlir::ModuleOp module, Machine machine)
      : LoopBuilder(module.getLoc(), module.getContext()), machine(machine),
        symbols(module) {}

  /// How many f32 a register holds.
  int64_t getWidth() const { return machine.vectorBytes / 4; }

  /// Covers `size` iterations with vectors of `width`, and those left over with
  /// single registers, the last of them masked.
  void vectors(Index size, int64_t width,
               llvm::function_ref<void(Index, const Lanes &)> body);

  /// The first `active` of `width` lanes.
  Lanes getLanes(int64_t width, Index active);

  /// Brings an element to the L2 cache, or to L1 if it is needed soon. It may
  /// lie outside the buffer.
  void prefetch(mlir::Value buffer, Index position, bool isSoon = false);

  /// Allocates memory for the running thread, which is valid until this op runs
  /// again.
  mlir::Value allocateScratch(mlir::Type element, Index count);
  /// Creates a function, and moves the builder into its body. The caller
  /// restores the insertion point.
  kernel::FuncOp beginFunction(llvm::StringRef name, mlir::TypeRange arguments);

  const Machine machine;
  mlir::SymbolTable symbols;
};

} // namespace tenon::cpu

#endif // TENON_LIB_TARGET_CPU_EMITTER_H
