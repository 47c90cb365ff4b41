#ifndef TENON_LIB_CODEGEN_FUSION_OUTLINER_H
#define TENON_LIB_CODEGEN_FUSION_OUTLINER_H

#include "Nest.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace tenon::fusion {

/// Writes kernels and constants into a module, each distinct one once.
class Outliner {
public:
  explicit Outliner(mlir::ModuleOp module) : symbols(module) {}

  /// Allocates what `kernel` is first to write, and calls it.
  void launch(mlir::ImplicitLocOpBuilder &host, SizeTable &sizes,
              const Kernel &kernel);
  /// Fails the call if a check in a kernel of the GPU has failed so far.
  void awaitChecks(mlir::ImplicitLocOpBuilder &host);
  mlir::memref::GlobalOp getGlobal(mlir::ElementsAttr value,
                                   mlir::Location loc);

private:
  mlir::func::FuncOp intern(mlir::OwningOpRef<mlir::func::FuncOp> function);

  mlir::SymbolTable symbols;
  std::unordered_multimap<size_t, mlir::func::FuncOp> kernels;
  llvm::DenseMap<mlir::Attribute, mlir::memref::GlobalOp> globals;
};

/// The flat memref of `buffer`, which is allocated at `b` if it has none.
mlir::Value getOrAllocate(mlir::ImplicitLocOpBuilder &b, SizeTable &sizes,
                          Buffer &buffer);

/// Whether `op` is a loop that can update the tensors that it carries in place,
/// and does nothing else with tensors but read their elements.
bool isSerialLoop(mlir::Operation *op);
/// Clones such a loop, with memrefs for the tensors from outside it.
void cloneSerialLoop(mlir::ImplicitLocOpBuilder &b, mlir::Operation *op,
                     mlir::IRMapping &captured, mlir::ValueRange outputs);

} // namespace tenon::fusion

#endif // TENON_LIB_CODEGEN_FUSION_OUTLINER_H
