// Nobody writes a buffer once it is passed on, so sharing needs no copies. Each
// counted value holds one reference, from its definition to its last use, and
// an op that passes a buffer on takes one for the receiver. `memref.dealloc`
// drops a reference. The runtime ignores both for memory that the call does not
// own.
//
// Upstream's ownership-based deallocation does not take loops of branches.

#include "References.h"

#include "mlir/Analysis/Liveness.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tenon/Codegen/RuntimeCalls.h"
#include "tenon/Dialect/Kernel/Ops.h"

using namespace mlir;

namespace tenon {

static bool isBuffer(Value value) { return isa<MemRefType>(value.getType()); }

/// Gives each edge of a branch with several a block of its own, where what is
/// passed along it, or dies on it, can be counted.
static void splitEdges(func::FuncOp function) {
  function.walk([](BranchOpInterface branch) {
    for (unsigned index = 0;
         branch->getNumSuccessors() > 1 && index < branch->getNumSuccessors();
         ++index) {
      Block *successor = branch->getSuccessor(index);
      MutableOperandRange passed =
          branch.getSuccessorOperands(index).getMutableForwardedOperands();
      OpBuilder b(branch.getContext());
      Block *edge = b.createBlock(branch->getParentRegion(),
                                  branch->getParentRegion()->end());
      cf::BranchOp::create(b, branch.getLoc(), successor,
                           passed.getAsOperandRange());
      passed.clear();
      branch->setSuccessor(edge, index);
    }
  });
}

static bool isPlanned(Value buffer) {
  return llvm::any_of(buffer.getUsers(), llvm::IsaPred<memref::DeallocOp>);
}

static bool passesOn(Operation *op) {
  return op->hasTrait<OpTrait::IsTerminator>() ||
         isa<RegionBranchOpInterface>(op);
}

/// Whether the op's result is one of its operands, under another name.
static bool renames(Operation *op) {
  return isa<memref::ReinterpretCastOp, arith::SelectOp>(op);
}

void countReferences(func::FuncOp function, SymbolTable &symbols) {
  splitEdges(function);
  llvm::SetVector<Value> counted;
  // The usual result needs no count: its one reference goes to the caller.
  auto isOnlyReturned = [](Value buffer) {
    return llvm::any_of(buffer.getUsers(), renames) &&
           llvm::all_of(buffer.getUsers(), [&](Operation *user) {
             return user->getBlock() == buffer.getParentBlock() &&
                    (isa<func::CallOp, kernel::LaunchOp>(user) ||
                     (isa<memref::ReinterpretCastOp>(user) &&
                      user->hasOneUse() &&
                      isa<func::ReturnOp>(*user->user_begin()) &&
                      user->user_begin()->getBlock() == user->getBlock()));
           });
  };
  DenseSet<Value> handedOver;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    for (Region &region : op->getRegions())
      for (Block &block : region)
        if (&block != &function.front())
          counted.insert_range(
              llvm::make_filter_range(block.getArguments(), isBuffer));
    for (Value result : llvm::make_filter_range(op->getResults(), isBuffer)) {
      bool isUnplanned = isa<kernel::BufferOp>(op) && !isPlanned(result);
      if (isUnplanned && isOnlyReturned(result))
        handedOver.insert(result);
      else if (isUnplanned ||
               isa<func::CallOp, RegionBranchOpInterface, arith::SelectOp>(op))
        counted.insert(result);
    }
  });
  for (size_t index = 0; index < counted.size(); ++index)
    for (Operation *user : counted[index].getUsers())
      if (renames(user))
        counted.insert(user->getResult(0));
  if (counted.empty())
    return;

  // Everything is decided before the first op is added, which liveness would
  // miss.
  using Edit = std::pair<Value, Operation *>;
  SmallVector<Edit> retains, releases;
  Liveness liveness(function);
  function.walk([&](Block *block) {
    const LivenessBlockInfo &info = *liveness.getLiveness(block);
    SmallVector<Value> held(block->getArguments());
    for (Operation &op : *block) {
      llvm::append_range(held, op.getResults());
      if (renames(&op) && counted.contains(op.getResult(0)))
        retains.emplace_back(op.getResult(0), op.getNextNode());
      for (Value operand : op.getOperands()) {
        auto cast = operand.getDefiningOp<memref::ReinterpretCastOp>();
        if (isBuffer(operand) && passesOn(&op) &&
            !(cast && handedOver.contains(cast.getSource())))
          retains.emplace_back(operand, &op);
      }
    }
    // What a predecessor kept alive is this block's to drop. A region only
    // borrows what is defined outside it.
    llvm::SetVector<Value> inherited;
    for (Block *predecessor : block->getPredecessors())
      for (Value value : liveness.getLiveOut(predecessor))
        if (value.getParentRegion() == block->getParent() &&
            counted.contains(value))
          inherited.insert(value);
    llvm::append_range(held, inherited);

    for (Value value : held) {
      if (!counted.contains(value) || info.isLiveOut(value))
        continue;
      Operation *next = value.getParentBlock() == block && value.getDefiningOp()
                            ? value.getDefiningOp()->getNextNode()
                            : &block->front();
      for (Operation *user : value.getUsers()) {
        Operation *use = block->findAncestorOpInBlock(*user);
        if (use && !use->isBeforeInBlock(next))
          next = use->getNextNode() ? use->getNextNode() : use;
      }
      releases.emplace_back(value, next);
    }
  });
  ImplicitLocOpBuilder b(function.getLoc(), function.getContext());
  for (auto [buffer, before] : retains) {
    b.setInsertionPoint(before);
    callRuntime(
        b, symbols, "tenonRetain",
        memref::ExtractAlignedPointerAsIndexOp::create(b, buffer).getResult());
  }
  for (auto [buffer, before] : releases) {
    b.setInsertionPoint(before);
    memref::DeallocOp::create(b, buffer);
  }
}

} // namespace tenon
