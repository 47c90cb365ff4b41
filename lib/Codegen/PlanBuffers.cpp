#include "References.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tenon/Codegen/Passes.h"
#include "tenon/Codegen/RuntimeCalls.h"
#include "tenon/Codegen/Stage.h"
#include "tenon/Dialect/Dialect.h"
#include "tenon/Runtime/FreeRanges.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_PLANBUFFERSPASS
#include "tenon/Codegen/Passes.h.inc"

namespace {
/// Hands out offsets: the best fit among the gaps, or else the end.
class Arena {
public:
  int64_t allocate(int64_t size) {
    if (std::optional<int64_t> offset = gaps.take(size))
      return *offset;
    int64_t offset = end - gaps.takeEndingAt(end);
    end = offset + size;
    return offset;
  }
  void release(int64_t offset, int64_t size) { gaps.add({offset, size}); }
  int64_t getSize() const { return end; }

private:
  int64_t end = 0;
  runtime::FreeRanges gaps;
};

struct Placement {
  kernel::BufferOp alloc;
  int64_t offset, size;
};

class Planner {
public:
  Planner(ModuleOp module, bool separates)
      : symbols(module), separates(separates) {}
  void plan(func::FuncOp function);

private:
  Operation *findLastUse(Value buffer, Block &block) const;
  void keepFrozenBuffers(func::FuncOp function);
  void planBlock(Block &block, StringAttr device);

  SymbolTable symbols;
  bool separates;
};
} // namespace

static std::optional<int64_t> getStaticBytes(kernel::BufferOp alloc) {
  std::optional<int64_t> count = getConstantIntValue(alloc.getCount());
  if (!count)
    return std::nullopt;
  return llvm::alignTo(std::max<int64_t>(*count, 1) *
                           getByteSize(alloc.getType().getElementType()),
                       kBufferAlignment);
}

static void place(Value memory, ArrayRef<Placement> placements) {
  for (auto [alloc, offset, size] : placements) {
    ImplicitLocOpBuilder b(alloc.getLoc(), alloc);
    alloc.replaceAllUsesWith(
        memref::ViewOp::create(b, alloc.getType(), memory, Index(offset).get(b),
                               Index(b, alloc.getCount()).get(b))
            .getResult());
    alloc.erase();
  }
}

/// The last op of `block` that needs `buffer`, or null if it may outlive that.
Operation *Planner::findLastUse(Value buffer, Block &block) const {
  Operation *last = block.findAncestorOpInBlock(*buffer.getDefiningOp());
  for (Operation *user : buffer.getUsers()) {
    Operation *use = nullptr;
    if (isa<memref::ReinterpretCastOp>(user))
      use = findLastUse(user->getResult(0), block);
    else if (isa<memref::LoadOp, memref::DimOp, func::CallOp, kernel::LaunchOp>(
                 user))
      use = block.findAncestorOpInBlock(*user);
    if (!use || !last)
      return nullptr;
    if (last->isBeforeInBlock(use))
      last = use;
  }
  return last;
}

/// Each device has an arena of its own.
void Planner::planBlock(Block &block, StringAttr device) {
  Arena arena;
  SmallVector<Placement> placements;
  DenseMap<Operation *, SmallVector<size_t, 2>> ends;
  SmallVector<std::pair<Value, Operation *>> frees;
  for (Operation &op : block) {
    auto alloc = dyn_cast<kernel::BufferOp>(op);
    bool isOwn = alloc && alloc.getDeviceAttr() == device;
    if (Operation *last = isOwn ? findLastUse(alloc, block) : nullptr) {
      if (std::optional<int64_t> size = getStaticBytes(alloc);
          size && !separates) {
        ends[last].push_back(placements.size());
        placements.push_back({alloc, arena.allocate(*size), *size});
      } else {
        frees.emplace_back(alloc, last);
      }
    }
    for (size_t ended : ends.lookup(&op))
      arena.release(placements[ended].offset, placements[ended].size);
  }

  ImplicitLocOpBuilder b(block.getParentOp()->getLoc(),
                         block.getParent()->getContext());
  for (auto [buffer, last] : frees) {
    b.setInsertionPointAfter(last);
    memref::DeallocOp::create(b, buffer);
  }
  if (placements.empty())
    return;
  b.setInsertionPoint(placements.front().alloc);
  Value memory = kernel::BufferOp::create(
      b, b.getI8Type(), b.getIndexAttr(arena.getSize()), device);
  b.setInsertionPoint(block.getTerminator());
  memref::DeallocOp::create(b, memory);
  place(memory, placements);
}

/// The positions of the function's arguments whose memory `calls` are given.
static SmallVector<int64_t> findArguments(ArrayRef<Operation *> calls) {
  llvm::SetVector<int64_t> positions;
  for (Operation *call : calls) {
    for (Value buffer :
         llvm::make_filter_range(call->getOperands(), isShaped)) {
      if (auto argument =
              dyn_cast<BlockArgument>(kernel::getRootBuffer(buffer)))
        positions.insert(argument.getArgNumber());
    }
  }
  return llvm::to_vector(positions);
}

void Planner::keepFrozenBuffers(func::FuncOp function) {
  auto isFrozen = [&](Operation *op) {
    auto launch = dyn_cast<kernel::LaunchOp>(op);
    return launch &&
           symbols.lookup<kernel::FuncOp>(launch.getCallee()).getFrozen();
  };
  auto hoisted = llvm::filter_to_vector(
      llvm::make_pointer_range(function.front()), isFrozen);
  if (hoisted.empty())
    return;

  // What only other frozen kernels read is an ordinary temporary.
  Arena arena;
  SmallVector<Placement> kept;
  for (auto alloc : function.front().getOps<kernel::BufferOp>()) {
    if (!alloc.removeFrozenAttr() || llvm::all_of(alloc->getUsers(), isFrozen))
      continue;
    int64_t size = getStaticBytes(alloc).value_or(0);
    kept.push_back({alloc, arena.allocate(size), size});
  }
  ImplicitLocOpBuilder b(function.getLoc(), function.getContext());
  unsigned count = function.getNumArguments();
  (void)function.insertArguments(
      {count, count},
      {MemRefType::get(arena.getSize(), b.getI8Type()), b.getI1Type()},
      {{}, {}}, {b.getLoc(), b.getLoc()});
  function->setAttr(kFrozenBytesAttr, b.getI64IntegerAttr(arena.getSize()));
  function->setAttr(kCachedArgumentsAttr,
                    b.getDenseI64ArrayAttr(findArguments(hoisted)));
  place(function.getArgument(count), kept);
  for (Operation *call : hoisted) {
    b.setInsertionPoint(call);
    auto guard = scf::IfOp::create(b, function.getArgument(count + 1));
    call->moveBefore(guard.thenYield());
  }
}

void Planner::plan(func::FuncOp function) {
  keepFrozenBuffers(function);
  function.walk([&](Block *block) {
    llvm::SmallSetVector<StringAttr, 2> devices;
    for (auto buffer : block->getOps<kernel::BufferOp>())
      devices.insert(buffer.getDeviceAttr());
    for (StringAttr device : devices)
      planBlock(*block, device);
  });
  countReferences(function, symbols);
  // Only a private function can be called from inside, and so recurse.
  if (!function.isPublic()) {
    auto b = ImplicitLocOpBuilder::atBlockBegin(function.getLoc(),
                                                &function.front());
    callRuntime(b, symbols, "tenonCheckStack", {});
  }
}

namespace {
struct PlanBuffersPass : impl::PlanBuffersPassBase<PlanBuffersPass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(requireOutlined(*this, getOperation())))
      return signalPassFailure();
    Planner planner(getOperation(), separate);
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (!function.isExternal())
        planner.plan(function);
  }
};
} // namespace

} // namespace tenon
