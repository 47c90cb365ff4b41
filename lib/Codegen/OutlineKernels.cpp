#include "Frozen.h"
#include "PassInput.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tenon/Dialect/Dialect.h"
#include "tenon/Support/Diagnostics.h"

#include <unordered_map>

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_OUTLINEKERNELSPASS
#include "tenon/Codegen/Passes.h.inc"

/// The locations of all the source ops that were fused in `kernel`.
static Location getFusedLoc(kernel::RegionOp kernel) {
  llvm::SetVector<Location> origins;
  for (auto stage : kernel.getOps<kernel::StageOp>()) {
    for (Operation &op : stage.getBody()->without_terminator())
      if (op.getNumOperands() > 0 && op.getLoc() != stage.getLoc())
        origins.insert(op.getLoc());
    origins.insert(stage.getLoc());
  }
  return origins.empty()
             ? kernel.getLoc()
             : FusedLoc::get(kernel.getContext(), origins.getArrayRef());
}

namespace {
class Outliner {
public:
  explicit Outliner(ModuleOp module) : symbols(module) {}
  void outline(kernel::RegionOp kernel, const FrozenBuffers &frozen);

private:
  /// The function in the module that is equal to `function` but for locations.
  kernel::FuncOp intern(OwningOpRef<kernel::FuncOp> function);

  SymbolTable symbols;
  std::unordered_multimap<size_t, kernel::FuncOp> functions;
};
} // namespace

kernel::FuncOp Outliner::intern(OwningOpRef<kernel::FuncOp> function) {
  using Equivalence = OperationEquivalence;
  llvm::hash_code hash(0);
  function->getBody().walk([&](Operation *op) {
    hash = llvm::hash_combine(
        hash, Equivalence::computeHash(op, Equivalence::ignoreHashValue,
                                       Equivalence::ignoreHashValue,
                                       Equivalence::IgnoreLocations));
  });
  for (auto &[_, twin] : llvm::make_range(functions.equal_range(hash))) {
    function->setSymName(twin.getSymName());
    if (Equivalence::isEquivalentTo(*function, twin,
                                    Equivalence::IgnoreLocations))
      return twin;
  }
  function->setSymName("kernel_" + std::to_string(functions.size()));
  symbols.insert(*function);
  return functions.emplace(hash, function.release())->second;
}

void Outliner::outline(kernel::RegionOp kernel, const FrozenBuffers &frozen) {
  // Only now is it certain which copies stay.
  for (auto stage : kernel.getOps<kernel::StageOp>())
    if (auto reason = cast_if_present<StringAttr>(stage.removeCopyReasonAttr()))
      remarkMissed(stage.getLoc(), kCopyRemark, "Copied", reason);

  llvm::SetVector<Value> operands;
  getUsedValuesDefinedAbove(kernel.getRegion(), operands);
  IRMapping inside;
  auto b = OpBuilder::atBlockBegin(kernel.getBody());
  operands.remove_if([&](Value value) {
    if (!matchPattern(value, m_Constant()))
      return false;
    b.clone(*value.getDefiningOp(), inside);
    return true;
  });

  b.clearInsertionPoint();
  auto function =
      kernel::FuncOp::create(b, kernel.getLoc(), "kernel",
                             TypeRange(ValueRange(operands.getArrayRef())));
  function.setShared(kernel.getShared());
  function.setFrozen(kernel.getFrozen());
  function.setDeviceAttr(kernel.getDeviceAttr());
  Location loc = getFusedLoc(kernel);
  inside.map(operands, function.getArguments());
  kernel->walk([&](Operation *op) {
    for (OpOperand &operand : op->getOpOperands())
      operand.set(inside.lookupOrDefault(operand.get()));
  });
  function.front().getOperations().splice(function.front().end(),
                                          kernel.getBody()->getOperations());
  for (auto [position, operand] : llvm::enumerate(operands))
    if (frozen.contains(operand, kernel))
      function.setArgAttr(position, kFrozenAttr, b.getUnitAttr());

  b.setInsertionPoint(kernel);
  kernel::LaunchOp::create(b, loc, intern(function).getSymName(),
                           operands.getArrayRef());
  kernel.erase();
}

namespace {
struct OutlineKernelsPass : impl::OutlineKernelsPassBase<OutlineKernelsPass> {
  void runOnOperation() override {
    if (failed(requireFused(*this, getOperation())))
      return signalPassFailure();
    DenseMap<Block *, FrozenBuffers> frozen;
    SmallVector<kernel::RegionOp> kernels;
    getOperation().walk(
        [&](kernel::RegionOp kernel) { kernels.push_back(kernel); });
    Outliner outliner(getOperation());
    for (kernel::RegionOp kernel : kernels) {
      Block *block = kernel->getBlock();
      outliner.outline(kernel, frozen.try_emplace(block, *block).first->second);
    }
  }
};
} // namespace

} // namespace tenon
