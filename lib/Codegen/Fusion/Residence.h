#ifndef TENON_LIB_CODEGEN_FUSION_RESIDENCE_H
#define TENON_LIB_CODEGEN_FUSION_RESIDENCE_H

#include "Materializer.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tenon::fusion {

/// Whose memory each tensor of a lowered module is in. A tensor stays on the
/// host if the placement analysis finds it on `cpu` in every call, and any
/// other goes to an accelerator: the one that the analysis finds, or else the
/// first that the module names. A module that names none goes there whole.
class Residence {
public:
  /// With no `accelerator`, all is on the host.
  static mlir::FailureOr<Residence> analyze(mlir::ModuleOp module,
                                            mlir::StringAttr accelerator);

  Device get(mlir::Value tensor) const { return homes.lookup_or(tensor, host); }
  /// The device of the results of `op`.
  Device get(mlir::Operation *op) const;
  /// Where control flow, a call or a return passes an operand on to. Any other
  /// op that is no kernel reads on the host.
  Device getDestination(mlir::OpOperand &operand) const {
    return destinations.lookup_or(&operand, host);
  }

private:
  void routeOperands(mlir::ModuleOp module);
  /// Tells the callers of a public function where its tensors must be.
  void describe(mlir::func::FuncOp function) const;
  Device getResult(mlir::func::FuncOp function, unsigned result) const;

  Device host;
  /// The index of each accelerator that the module names with one.
  llvm::SmallMapVector<mlir::StringAttr, int64_t, 2> indices;
  /// These three leave out what is on the host.
  llvm::DenseMap<mlir::Value, Device> homes;
  llvm::DenseMap<mlir::OpOperand *, Device> destinations;
  llvm::DenseMap<std::pair<mlir::Operation *, unsigned>, Device> results;
};

} // namespace tenon::fusion

#endif // TENON_LIB_CODEGEN_FUSION_RESIDENCE_H
