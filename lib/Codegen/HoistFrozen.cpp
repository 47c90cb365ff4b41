#include "Frozen.h"
#include "KernelBuilder.h"
#include "PassInput.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tenon/Dialect/Dialect.h"

using namespace mlir;
using namespace tenon::fusion;

namespace tenon {

#define GEN_PASS_DEF_HOISTFROZENPASS
#include "tenon/Codegen/Passes.h.inc"

static bool isFrozenArgument(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  return argument && cast<func::FuncOp>(argument.getOwner()->getParentOp())
                         .getArgAttr(argument.getArgNumber(), kFrozenAttr);
}

FrozenBuffers::FrozenBuffers(Block &block) {
  auto function = dyn_cast<func::FuncOp>(block.getParentOp());
  if (!function || !function.isPublic() || !block.isEntryBlock())
    return;
  Operation *module = function->getParentOp();
  device = module->getAttrOfType<StringAttr>(kAcceleratorAttr);
  hasWeights = llvm::any_of(block.getArguments(), isFrozenArgument);
  SymbolTableCollection symbols;
  for (auto use : block.getOps<memref::GetGlobalOp>())
    hasWeights =
        hasWeights ||
        isa_and_present<DenseResourceElementsAttr>(
            symbols.lookupSymbolIn<memref::GlobalOp>(module, use.getNameAttr())
                .getInitialValueAttr());
}

bool FrozenBuffers::contains(Value buffer, kernel::RegionOp kernel) const {
  if (!canKeepResults(kernel) || !kernel::isBuffer(buffer.getType()))
    return false;
  buffer = kernel::getRootBuffer(buffer);
  if (auto allocation = buffer.getDefiningOp<kernel::BufferOp>())
    return allocation.getFrozen();
  return buffer.getDefiningOp<memref::GetGlobalOp>() ||
         isFrozenArgument(buffer);
}

namespace {
/// What the rest of the function does with a kernel's result.
struct ResultUses {
  bool isRewritten = false, isRead = false;
  /// It is passed to something that is no kernel, or copied to an argument.
  bool escapes = false;
};
} // namespace

static ResultUses findUses(Value buffer, kernel::RegionOp writer) {
  ResultUses found;
  for (Operation *user : buffer.getUsers()) {
    auto kernel = user->getParentOfType<kernel::RegionOp>();
    if (kernel == writer)
      continue;
    kernel::BufferUses uses =
        kernel ? kernel::getBufferUses(kernel) : kernel::BufferUses();
    found.isRewritten |= uses.writes.contains(buffer);
    (!kernel || llvm::any_of(uses.writes, llvm::IsaPred<BlockArgument>)
         ? found.escapes
         : found.isRead) = true;
  }
  return found;
}

/// The kernels go on with a new buffer, and `buffer` becomes a copy of that.
static kernel::BufferOp separateEscapingCopy(kernel::BufferOp buffer,
                                             kernel::RegionOp writer) {
  ImplicitLocOpBuilder host(writer.getLoc(), writer);
  auto kept = cast<kernel::BufferOp>(host.clone(*buffer));
  buffer.getResult().replaceUsesWithIf(kept, [](OpOperand &use) {
    return bool(use.getOwner()->getParentOfType<kernel::RegionOp>());
  });
  host.setInsertionPointAfter(writer);
  SizeTable sizes;
  KernelBuilder b(host, sizes, writer.getDeviceAttr(), 1);
  kernel::StageOp copy = b.addStage(
      {{buffer.getStaticCount()[0]}, 1, {{buffer, 0, {1}}}, {{kept, 0, {1}}}});
  copy.setCopyReason(
      "the result depends only on frozen weights, so Tenon keeps the original");
  kernel::YieldOp::create(b, copy.getBody()->getArgument(0));
  return kept;
}

static void hoistIfFrozen(kernel::RegionOp kernel,
                          const FrozenBuffers &frozen) {
  kernel::StageOp stage = getOnlyStage(kernel);
  auto buffer =
      stage && stage.getOutputs().size() == 1
          ? stage.getOutputView().getBuffer().getDefiningOp<kernel::BufferOp>()
          : nullptr;
  if (!buffer || !buffer.getDynamicCount().empty() ||
      !frozen.canKeepResults(kernel) ||
      kernel::getBufferUses(kernel).reads.contains(buffer))
    return;
  llvm::SetVector<Value> used;
  getUsedValuesDefinedAbove(kernel.getRegion(), used);
  if (!llvm::all_of(used, [&](Value value) {
        return value == buffer || matchPattern(value, m_Constant()) ||
               frozen.contains(value, kernel);
      }))
    return;
  ResultUses uses = findUses(buffer, kernel);
  // An elementwise result costs about as much to compute again as to copy.
  if (uses.isRewritten || (!uses.isRead && !stage.isReduction()))
    return;
  if (uses.escapes)
    buffer = separateEscapingCopy(buffer, kernel);
  buffer.setFrozen(true);
  kernel.setFrozen(true);
}

namespace {
struct HoistFrozenPass : impl::HoistFrozenPassBase<HoistFrozenPass> {
  void runOnOperation() override {
    if (failed(requireFused(*this, getOperation())))
      return signalPassFailure();
    for (Block *block : findKernelBlocks(getOperation())) {
      FrozenBuffers frozen(*block);
      for (auto kernel : llvm::to_vector(block->getOps<kernel::RegionOp>()))
        hoistIfFrozen(kernel, frozen);
    }
  }
};
} // namespace

} // namespace tenon
