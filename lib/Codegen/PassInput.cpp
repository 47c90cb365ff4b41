#include "PassInput.h"

#include "tenon/Dialect/Kernel/Ops.h"
#include "tenon/Support/PassInput.h"
#include "tenon/Target/Target.h"

using namespace mlir;

namespace tenon {

const CostModel *findCostModel(Operation *op, StringAttr on) {
  // An index may follow the name, as in "cuda:1".
  StringRef name = on ? on.strref().split(':').first : StringRef(kHostTarget);
  const Target *target = lookupTarget(name);
  const CostModel *costs = target ? target->getCostModel() : nullptr;
  if (!costs)
    emitError(op->getLoc())
        << "there is no target '" << name << "' that runs kernels";
  return costs;
}

LogicalResult requireFused(const Pass &pass, Operation *module) {
  return requireEarlierPass(pass, module, "tenon-fuse", [](Operation *op) {
    return llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>);
  });
}

LogicalResult requireOutlined(const Pass &pass, Operation *module) {
  return failure(
      failed(requireFused(pass, module)) ||
      failed(requireEarlierPass(pass, module, "tenon-outline-kernels",
                                llvm::IsaPred<kernel::RegionOp>)));
}

SmallVector<Block *> findKernelBlocks(Operation *root) {
  llvm::SetVector<Block *> blocks;
  root->walk<WalkOrder::PreOrder>([&](kernel::RegionOp kernel) {
    blocks.insert(kernel->getBlock());
    return WalkResult::skip();
  });
  return llvm::to_vector(blocks);
}

} // namespace tenon
