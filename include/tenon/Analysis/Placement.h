// Which device each tensor of a module is on.

#ifndef TENON_ANALYSIS_PLACEMENT_H
#define TENON_ANALYSIS_PLACEMENT_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "tenon/Dialect/Devices.h"

namespace mlir {
class DataFlowSolver;
} // namespace mlir

namespace tenon {

/// A function, as it is called with its arguments on certain devices.
struct Instance {
  mlir::func::FuncOp function;
  unsigned context = 0;
};

/// A sparse forward dataflow analysis. It keeps the instances of a function
/// apart, so that a caller loses nothing to another.
class Placement {
public:
  /// An op with a conflict has no result, unless `mendsConflicts` says to
  /// assume that its operands will be moved to its leader's device.
  explicit Placement(mlir::ModuleOp module, bool mendsConflicts = false);
  ~Placement();

  /// Those that calls reach from the public functions, and from the ones that
  /// nothing calls. A function's first instance is the one that it stays.
  llvm::ArrayRef<Instance> getInstances() const { return instances; }
  Instance getCallee(mlir::func::CallOp call, Instance caller) const;

  DeviceFact get(mlir::Value tensor, Instance instance) const;
  /// Of a result of the function, over all its returns.
  DeviceFact getResult(unsigned index, Instance instance) const;
  /// With no conflicts for a call or control flow, which only pass tensors on.
  DeviceInference infer(mlir::Operation *op, Instance instance) const;

private:
  class Analysis;

  std::unique_ptr<mlir::DataFlowSolver> solver;
  Analysis *analysis;
  llvm::SmallVector<Instance> instances;
};

/// Whether `op` only passes its operands on, to a block, a callee or a result.
bool forwardsOperands(mlir::Operation *op);
/// Calls `visit` with each operand that a branch, a select or an op with
/// regions passes on, and the value that gets it.
void forEachEdge(
    mlir::Operation *op,
    llvm::function_ref<void(mlir::OpOperand &, mlir::Value)> visit);

} // namespace tenon

#endif // TENON_ANALYSIS_PLACEMENT_H
