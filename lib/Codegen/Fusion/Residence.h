#ifndef TENON_LIB_CODEGEN_FUSION_RESIDENCE_H
#define TENON_LIB_CODEGEN_FUSION_RESIDENCE_H

#include "Materializer.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tenon::fusion {

/// Whose memory each tensor of a lowered module is in. A tensor stays on the
/// host if the placement analysis finds it on `cpu` in every call, and any
/// other goes to the accelerator. A module that names no accelerator goes there
/// whole.
class Residence {
public:
  /// With no `accelerator`, all is on the host.
  static mlir::FailureOr<Residence> analyze(mlir::ModuleOp module,
                                            mlir::StringAttr accelerator);

  Device get(mlir::Value tensor) const {
    return onAccelerator.contains(tensor) ? accelerator : host;
  }
  /// The device of the results of `op`.
  Device get(mlir::Operation *op) const;
  /// Where control flow, a call or a return passes an operand on to. Any other
  /// op that is no kernel reads on the host.
  Device getDestination(mlir::OpOperand &operand) const {
    return sentToAccelerator.contains(&operand) ? accelerator : host;
  }

private:
  void routeOperands(mlir::ModuleOp module);
  /// Tells the callers of a public function where its tensors must be.
  void describe(mlir::func::FuncOp function) const;
  bool returnsOnAccelerator(mlir::func::FuncOp function, unsigned result) const;

  Device host, accelerator;
  llvm::DenseSet<mlir::Value> onAccelerator;
  llvm::DenseSet<mlir::OpOperand *> sentToAccelerator;
  llvm::DenseSet<std::pair<mlir::Operation *, unsigned>> resultsOnAccelerator;
};

} // namespace tenon::fusion

#endif // TENON_LIB_CODEGEN_FUSION_RESIDENCE_H
