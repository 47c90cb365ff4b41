#include "Nest.h"
#include "PassInput.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;
using namespace tenon::fusion;

namespace tenon {

#define GEN_PASS_DEF_LOCALIZEBUFFERSPASS
#include "tenon/Codegen/Passes.h.inc"

/// Whether each iteration of the shared loops writes one dense block of
/// `output`.
static bool writesBlocks(const Nest &nest, const Access &output,
                         unsigned sharedCount) {
  Size block = product(nest.getParallelSizes().drop_front(sharedCount));
  return output.offset.is(0) &&
         llvm::all_of(ArrayRef(output.strides).take_front(sharedCount),
                      [&](const Size &stride) {
                        return stride.divide(block).has_value();
                      });
}

/// The argument of the stage's body for `view`, which is added if it is new.
static Value getArgument(kernel::StageOp stage, Value view, Type type) {
  bool isIndex = view.getDefiningOp<kernel::IndexOp>();
  MutableOperandRange list =
      isIndex ? stage.getIndicesMutable() : stage.getInputsMutable();
  size_t first = isIndex ? stage.getInputs().size() : 0;
  OperandRange known = list;
  size_t position = llvm::find(known, view) - known.begin();
  if (position < known.size())
    return stage.getBody()->getArgument(first + position);
  list.append(view);
  return stage.getBody()->insertArgument(first + position, type,
                                         stage.getLoc());
}

/// The reader computes the writer's element itself. The two have the same
/// loops.
static void substitute(kernel::StageOp writer, kernel::StageOp reader) {
  IRMapping values;
  for (auto [view, argument] :
       llvm::zip(llvm::concat<Value>(writer.getInputs(), writer.getIndices()),
                 writer.getBody()->getArguments()))
    values.map(Value(argument), getArgument(reader, view, argument.getType()));
  IRRewriter rewriter(OpBuilder::atBlockBegin(reader.getBody()));
  for (Operation &op : writer.getBody()->without_terminator())
    rewriter.clone(op, values);
  SmallVector<kernel::ViewOp> inputs = reader.getInputViews();
  for (unsigned position : llvm::reverse(llvm::seq<unsigned>(inputs.size()))) {
    if (inputs[position].getBuffer() != writer.getOutputView().getBuffer())
      continue;
    reader.getBody()->getArgument(position).replaceAllUsesWith(
        values.lookupOrDefault(writer.getValues().front()));
    reader.getBody()->eraseArgument(position);
    reader.getInputsMutable().erase(position);
  }
  writer.erase();
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, reader);
}

static void localizeOutput(kernel::RegionOp kernel, kernel::StageOp writer,
                           size_t position, SizeTable &sizes) {
  auto hasInnerLoops = [&](kernel::StageOp stage) {
    return stage.isReduction() || stage.getParallelCount() > kernel.getShared();
  };
  auto buffer = writer.getOutputViews()[position]
                    .getBuffer()
                    .getDefiningOp<kernel::BufferOp>();
  if (!buffer || buffer->getBlock() != kernel->getBlock() ||
      !llvm::all_of(buffer->getUsers(), [&](Operation *user) {
        return user->getParentOp() == kernel;
      }))
    return;
  auto readers = llvm::filter_to_vector(
      kernel.getOps<kernel::StageOp>(), [&](kernel::StageOp stage) {
        return kernel::getBufferUses(stage).reads.contains(buffer);
      });
  if (readers.empty() || !writer->isBeforeInBlock(readers.front()))
    return;
  // A value that only one later stage reads, at the same point, needs no
  // buffer.
  if (readers.size() == 1 && !hasInnerLoops(writer) &&
      !hasInnerLoops(readers.front())) {
    substitute(writer, readers.front());
    for (Operation *view : llvm::to_vector(buffer->getUsers()))
      view->erase();
    buffer.erase();
  } else if (Nest nest = Nest::read(sizes, writer);
             writesBlocks(nest, nest.outputs[position], kernel.getShared())) {
    buffer.setFrozen(false);
    buffer.removeDeviceAttr();
    buffer->moveBefore(kernel.getBody(), kernel.getBody()->begin());
  }
}

static void localizeBuffers(kernel::RegionOp kernel, SizeTable &sizes) {
  auto stages = llvm::to_vector(kernel.getOps<kernel::StageOp>());
  for (kernel::StageOp writer : llvm::reverse(stages))
    for (size_t position : llvm::seq(writer.getOutputs().size()))
      localizeOutput(kernel, writer, position, sizes);
}

namespace {
struct LocalizeBuffersPass
    : impl::LocalizeBuffersPassBase<LocalizeBuffersPass> {
  void runOnOperation() override {
    if (failed(requireFused(*this, getOperation())))
      return signalPassFailure();
    for (Block *block : findKernelBlocks(getOperation())) {
      SizeTable sizes;
      for (auto kernel : llvm::to_vector(block->getOps<kernel::RegionOp>()))
        localizeBuffers(kernel, sizes);
    }
  }
};
} // namespace

} // namespace tenon
