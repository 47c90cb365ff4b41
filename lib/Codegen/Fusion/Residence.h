#ifndef TENON_LIB_CODEGEN_FUSION_RESIDENCE_H
#define TENON_LIB_CODEGEN_FUSION_RESIDENCE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace tenon::fusion {

/// Whether each tensor of a lowered module is in the GPU's memory or the
/// host's. Placement's annotations decide where they exist. Any other tensor is
/// on the GPU, unless all that flows into it comes from the host.
class Residence {
public:
  /// Until this is called, all is on the host.
  llvm::LogicalResult analyze(mlir::ModuleOp module);

  bool hasGpu() const { return analyzed; }
  bool isOnGpu(mlir::Value tensor) const {
    return contains(tensor.getAsOpaquePointer());
  }
  /// Where control flow, a call or a return passes an operand on to. Any other
  /// op that is no kernel reads on the host.
  bool goesToGpu(mlir::OpOperand &operand) const {
    return contains(receivers.lookup(&operand));
  }
  /// Tells the callers of a public function where its tensors must be.
  void describe(mlir::func::FuncOp function) const;

private:
  /// A value, or for a function's result the operand of its first return.
  using Node = const void *;

  bool contains(Node node) const { return onGpu.contains(node); }
  void addFunction(mlir::func::FuncOp function, mlir::SymbolTable &symbols);
  void addComputation(mlir::Operation *op);
  void connect(mlir::OpOperand &operand, Node receiver);
  Node getResult(mlir::func::FuncOp function, unsigned index) const;

  bool analyzed = false;
  /// The module names no GPU, and so goes there whole.
  bool offloads = false;
  llvm::SetVector<Node> onGpu;
  llvm::DenseMap<Node, llvm::SmallVector<Node, 2>> successors;
  llvm::DenseMap<mlir::OpOperand *, Node> receivers;
  llvm::DenseMap<mlir::Operation *, mlir::Operation *> firstReturns;
};

} // namespace tenon::fusion

#endif // TENON_LIB_CODEGEN_FUSION_RESIDENCE_H
