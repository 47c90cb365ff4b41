#include "tenon/Support/PassInput.h"

using namespace mlir;

namespace tenon {

LogicalResult requireEarlierPass(const Pass &pass, Operation *root,
                                 StringRef earlier,
                                 function_ref<bool(Operation *)> isEarly) {
  WalkResult result =
      root->walk<WalkOrder::PreOrder>([&](Operation *op) -> WalkResult {
        if (!isEarly(op))
          return success();
        return emitError(op->getLoc())
               << "--" << pass.getArgument() << " does not take this '"
               << op->getName() << "' op; run --" << earlier << " first";
      });
  return failure(result.wasInterrupted());
}

} // namespace tenon
