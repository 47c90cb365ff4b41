// Walks each block, and traces its tensor ops until some other op needs a
// tensor's contents. The kernels of such a segment go just before that op, and
// so after all the segment's checks of sizes. Between blocks and functions a
// tensor is a dense memref that nobody writes again, unless a loop only fills
// it.

#include "Tracer.h"

#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tenon/Codegen/Callees.h"
#include "tenon/Codegen/Passes.h"
#include "tenon/Codegen/RuntimeCalls.h"
#include "tenon/Codegen/Stage.h"
#include "tenon/Dialect/Structured/Ops.h"
#include "tenon/Dialect/TensorBuilder.h"
#include "tenon/Support/PassInput.h"

using namespace mlir;
using namespace tenon::fusion;

namespace tenon {

#define GEN_PASS_DEF_FUSEPASS
#include "tenon/Codegen/Passes.h.inc"

static constexpr StringLiteral kPassedOn =
    "control flow, calls and the host take tensors in row-major buffers of "
    "their own";

static ArrayRef<int64_t> getDimOrder(DictionaryAttr attributes) {
  auto order =
      attributes ? attributes.getAs<DenseI64ArrayAttr>(kDimOrderAttr) : nullptr;
  return order ? order.asArrayRef() : ArrayRef<int64_t>();
}

/// The memref for a tensor with the layout that `attributes` state.
static Type getMemRefType(Type type, DictionaryAttr attributes = {}) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return type;
  auto layout =
      attributes ? attributes.getAs<StridedLayoutAttr>(kStridesAttr) : nullptr;
  if (ArrayRef<int64_t> order = getDimOrder(attributes); !order.empty()) {
    auto shape = llvm::map_to_vector<4>(tensor.getShape(), [](int64_t size) {
      return ShapedType::isStatic(size) ? Size(size) : Size::ofSymbol(0);
    });
    layout = StridedLayoutAttr::get(
        type.getContext(), 0,
        llvm::map_to_vector(
            getDenseStrides(shape, order), [](const Size &size) {
              return size.isStatic() ? size.getFactor() : ShapedType::kDynamic;
            }));
  }
  return MemRefType::get(tensor.getShape(), tensor.getElementType(), layout);
}

/// Whether nothing reads a value that an `scf.for` carries, and each iteration
/// overwrites slices of it. The loop then updates one buffer of its own.
static bool isOnlyFilled(Value carried) {
  auto argument = dyn_cast_if_present<BlockArgument>(carried);
  if (!argument || !isa<scf::ForOp>(argument.getOwner()->getParentOp()))
    return false;
  for (Value version = carried;;) {
    auto uses = llvm::make_filter_range(version.getUses(), [](OpOperand &use) {
      return !isa<tensor::DimOp, memref::DimOp>(use.getOwner());
    });
    if (!llvm::hasSingleElement(uses))
      return false;
    Operation *user = uses.begin()->getOwner();
    unsigned position = uses.begin()->getOperandNumber();
    if (user == argument.getOwner()->getTerminator())
      return version != carried && position + 1 == argument.getArgNumber();
    if (user->getBlock() != argument.getOwner() || !Tracer::canTrace(user) ||
        !(isa<tensor::CastOp>(user) ||
          (isa<tensor::InsertSliceOp>(user) && position == 1)))
      return false;
    version = user->getResult(0);
  }
}

namespace {
/// Writes constants into a module, each distinct one once.
class Globals {
public:
  explicit Globals(ModuleOp module) : symbols(module) {}
  memref::GlobalOp get(ElementsAttr value, Location loc);

private:
  SymbolTable symbols;
  DenseMap<Attribute, memref::GlobalOp> globals;
};

/// What the blocks of one function share.
struct FunctionState {
  func::FuncOp function;
  Globals &globals;
  const Residence &residence;
  /// The memrefs of traced tensors that other blocks use.
  DenseMap<Value, Value> exported;
  /// Traced ops, which are erased at the end, and their users first.
  SmallVector<Operation *> traced;
  /// The arguments of loops for which `isOnlyFilled` holds.
  DenseSet<Value> filled;
};

class BlockLowering {
public:
  BlockLowering(FunctionState &state, Block &block)
      : state(state), block(block),
        b(block.getParentOp()->getLoc(), state.function.getContext()),
        pool(b.getContext(), sizes), residence(state.residence),
        memory(b, pool, sizes),
        tracer(pool, sizes, memory, residence,
               [this](Value tensor) { return import(tensor); }) {}

  LogicalResult run();

private:
  DictionaryAttr getArgumentAttributes(Value value) const;
  bool isInMemory(Value tensor) const;
  bool endsSegment(Operation *op) const;
  Value getDim(Value memref, int64_t dim);
  LazyTensor import(Value tensor);
  Value getMemRef(const LazyTensor &view, Type tensorType,
                  DictionaryAttr attributes = {});

  /// The tensor on `device`, where the kernels that follow then run.
  LazyTensor getOn(Value tensor, Device device) {
    memory.setDevice(device);
    return tracer.get(tensor);
  }
  LazyTensor getAtHome(Value tensor) {
    return getOn(tensor, residence.get(tensor));
  }

  /// The tensor in a dense buffer of its own, which a kernel at its line
  /// writes.
  LazyTensor take(Value tensor, Device device, StringRef reason,
                  ArrayRef<int64_t> order = {});

  void prepareSegment(ArrayRef<Operation *> ops);
  void exportTensors();
  LogicalResult lowerHostOp(Operation *op);
  void lowerReturn(func::ReturnOp op);

  FunctionState &state;
  Block &block;
  ImplicitLocOpBuilder b;
  SizeTable sizes;
  ExprPool pool;
  const Residence &residence;
  Materializer memory;
  Tracer tracer;
  DenseMap<std::pair<Value, int64_t>, Value> dims;
  /// The tensors that were traced in this segment.
  SmallVector<Value> pending;
};
} // namespace

memref::GlobalOp Globals::get(ElementsAttr value, Location loc) {
  std::string name = "constant_" + std::to_string(globals.size());
  memref::GlobalOp &global = globals[value];
  if (global)
    return global;
  OpBuilder b(loc.getContext());
  ShapedType type = value.getShapedType();
  global = memref::GlobalOp::create(
      b, loc, name, b.getStringAttr("private"),
      MemRefType::get(type.getShape(), type.getElementType()), value,
      /*constant=*/true, b.getI64IntegerAttr(kBufferAlignment));
  symbols.insert(global);
  return global;
}

DictionaryAttr BlockLowering::getArgumentAttributes(Value value) const {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || argument.getOwner() != &state.function.front())
    return {};
  return state.function.getArgAttrDict(argument.getArgNumber());
}

bool BlockLowering::isInMemory(Value tensor) const {
  Operation *source = tensor.getDefiningOp();
  return !source || source->getBlock() != &block || !Tracer::canTrace(source);
}

bool BlockLowering::endsSegment(Operation *op) const {
  if (auto dim = dyn_cast<tensor::DimOp>(op))
    return !isInMemory(dim->getOperand(0));
  if (isa<arith::ConstantOp>(op) || Tracer::canTrace(op))
    return false;
  return op->getNumRegions() > 0 || op->hasTrait<OpTrait::IsTerminator>() ||
         llvm::any_of(op->getOperands(), isShaped) ||
         llvm::any_of(op->getResults(), isShaped);
}

Value BlockLowering::getDim(Value memref, int64_t dim) {
  Value &size = dims[{memref, dim}];
  if (!size) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointAfterValue(memref);
    size = b.createOrFold<memref::DimOp>(memref, dim);
  }
  return size;
}

LazyTensor BlockLowering::import(Value tensor) {
  Value memref = state.exported.lookup_or(tensor, tensor);
  auto type = cast<MemRefType>(memref.getType());
  DictionaryAttr attributes = getArgumentAttributes(memref);
  Sizes shape;
  for (auto [dim, size] : llvm::enumerate(type.getShape()))
    shape.push_back(ShapedType::isStatic(size)
                        ? Size(size)
                        : sizes.get(getDim(memref, int64_t(dim))));

  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointAfterValue(memref);
  Sizes strides = getDenseStrides(shape, getDimOrder(attributes));
  Indices own;
  for (int64_t dim = 0; dim < type.getRank(); ++dim)
    own.emplace_back(b, memref::getMixedSize(b, b.getLoc(), memref, dim));
  Index span = tenon::product(own);
  if (attributes && attributes.contains(kStridesAttr)) {
    SmallVector<OpFoldResult> given =
        memref::ExtractStridedMetadataOp::create(b, memref)
            .getConstifiedMixedStrides();
    strides = sizes.get(given);
    span = 1;
    for (auto [size, stride] : llvm::zip(own, given))
      span = span + max(size - 1, 0) * Index(b, stride);
  }
  Value flat = memref::ReinterpretCastOp::create(
      b, getBufferType(type.getElementType()), memref, b.getIndexAttr(0),
      OpFoldResult(span.get(b)), OpFoldResult(b.getIndexAttr(1)));
  LazyTensor view{shape, pool.load({flat, 0, strides})};
  if (state.filled.contains(tensor))
    memory.adopt(view);
  return view;
}

/// A ranked memref over a dense view that starts its buffer.
Value BlockLowering::getMemRef(const LazyTensor &view, Type tensorType,
                               DictionaryAttr attributes) {
  auto type = cast<MemRefType>(getMemRefType(tensorType, attributes));
  auto describe = [&](ArrayRef<Size> values, ArrayRef<int64_t> declared) {
    SmallVector<OpFoldResult> list;
    for (auto [value, known] : llvm::zip(values, declared))
      list.push_back(ShapedType::isStatic(known)
                         ? OpFoldResult(b.getIndexAttr(known))
                         : sizes.materialize(b, value).get(b));
    return list;
  };
  SmallVector<OpFoldResult> shape = describe(view.sizes, type.getShape());
  return memref::ReinterpretCastOp::create(
      b, type, view.value->access.buffer, b.getIndexAttr(0), shape,
      describe(getDenseStrides(view.sizes, getDimOrder(attributes)),
               type.getStridesAndOffset().first));
}

LazyTensor BlockLowering::take(Value tensor, Device device, StringRef reason,
                               ArrayRef<int64_t> order) {
  Location user = b.getLoc();
  if (tensor.getDefiningOp())
    b.setLoc(tensor.getLoc());
  LazyTensor dense = memory.takeDense(getOn(tensor, device), reason, order);
  b.setLoc(user);
  return dense;
}

/// Replaces each `tensor.dim` by the value that defines the size, and notes
/// the sizes that are stated to be equal. All of a segment's checks run before
/// any of its kernels.
void BlockLowering::prepareSegment(ArrayRef<Operation *> ops) {
  for (Operation *op : ops) {
    b.setInsertionPoint(op);
    if (auto constant = dyn_cast<arith::ConstantOp>(op);
        constant && isShaped(constant) && !Tracer::canTrace(op)) {
      auto global = state.globals.get(cast<ElementsAttr>(constant.getValue()),
                                      op->getLoc());
      Value address =
          memref::GetGlobalOp::create(b, global.getType(), global.getSymName());
      if (StringAttr device = residence.get(op).name)
        address = kernel::UploadConstantOp::create(b, address.getType(),
                                                   address, device);
      state.exported[constant] = address;
      state.traced.push_back(op);
    } else if (auto dim = dyn_cast<tensor::DimOp>(op)) {
      Value source = op->getOperand(0);
      source = state.exported.lookup_or(source, source);
      std::optional<int64_t> known = dim.getConstantIndex();
      dim.replaceAllUsesWith(
          known ? getDim(source, *known)
                : memref::DimOp::create(b, source, dim.getIndex()));
      state.traced.push_back(op);
    } else if (auto check = dyn_cast<CheckOp>(op);
               check && check.getEquates()) {
      sizes.assumeEqual(check.getValues()[0], check.getValues()[1]);
    }
  }
}

/// Gives memrefs to the segment's tensors that the host or another block uses.
void BlockLowering::exportTensors() {
  SmallVector<std::pair<Value, LazyTensor>, 0> exports;
  for (Value tensor : std::exchange(pending, {})) {
    bool leaves = llvm::any_of(tensor.getUsers(), [&](Operation *user) {
      Operation *own = block.findAncestorOpInBlock(*user);
      return !own || !(Tracer::canTrace(own) || isa<func::ReturnOp>(own));
    });
    if (leaves)
      exports.emplace_back(tensor,
                           take(tensor, residence.get(tensor), kPassedOn));
  }
  for (auto &[tensor, view] : exports) {
    memory.setDevice(residence.get(tensor));
    tracer.set(tensor, view);
    state.exported[tensor] = getMemRef(view, tensor.getType());
  }
}

/// Each result is a buffer of its own. Arguments are written last, when nothing
/// can fail or read them any more.
void BlockLowering::lowerReturn(func::ReturnOp op) {
  func::FuncOp function = state.function;
  SmallVector<LazyTensor, 0> views(op.getNumOperands());
  for (auto [index, value] : llvm::enumerate(op.getOperands()))
    if (isShaped(value))
      views[index] =
          take(value, residence.getDestination(op->getOpOperand(index)),
               "a result needs dense memory of its own, in its stated layout",
               getDimOrder(function.getResultAttrDict(index)));

  SmallVector<Value> results;
  SmallVector<std::pair<Value, LazyTensor>, 0> writes;
  for (auto [index, view] : llvm::enumerate(views)) {
    if (auto target =
            function.getResultAttrOfType<IntegerAttr>(index, kMutatesAttr))
      writes.emplace_back(function.getArgument(target.getInt()), view);
    else if (view.value)
      results.push_back(getMemRef(view, function.getResultTypes()[index],
                                  function.getResultAttrDict(index)));
    else
      results.push_back(op.getOperand(index));
  }
  op->setOperands(results);
  if (writes.empty())
    return;

  for (const auto &[argument, view] : writes) {
    Sizes targetSizes = getAtHome(argument).sizes;
    for (auto [size, own] : llvm::zip(targetSizes, view.sizes)) {
      if (size == own)
        continue;
      SmallVector<Value, 2> both =
          getAll(b, {sizes.materialize(b, own), sizes.materialize(b, size)});
      emitCheck(b,
                b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::eq, both[0],
                                              both[1]),
                kWrongWrittenShape, {TenonSizeError, "{} and {}", both});
    }
  }
  kernel::AwaitChecksOp::create(b);
  for (const auto &[argument, view] : writes)
    memory.store(view, getAtHome(argument).value->access);
}

/// Erases the kernels whose results nothing reads, and their buffers.
static void eraseDeadKernels(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    auto kernel = dyn_cast<kernel::RegionOp>(op);
    auto isUnread = [&](Value buffer) {
      return buffer.getDefiningOp<kernel::BufferOp>() &&
             llvm::all_of(buffer.getUsers(), [&](Operation *user) {
               auto other = user->getParentOfType<kernel::RegionOp>();
               return other &&
                      (other == kernel || other->isBeforeInBlock(kernel));
             });
    };
    if (kernel ? llvm::all_of(kernel::getBufferUses(kernel).writes, isUnread)
               : isa<kernel::BufferOp>(op) && op.use_empty())
      op.erase();
  }
}

static LogicalResult lowerRegion(FunctionState &state, Region &region) {
  if (region.empty())
    return success();
  for (Block &block : region)
    for (BlockArgument argument : block.getArguments())
      argument.setType(getMemRefType(argument.getType()));
  for (Block *block : getBlocksSortedByDominance(region))
    if (failed(BlockLowering(state, *block).run()))
      return failure();
  return success();
}

/// An op that only passes tensors on, or reads one element, takes memrefs.
LogicalResult BlockLowering::lowerHostOp(Operation *op) {
  if (!isa<tensor::ExtractOp, tensor::DimOp, func::CallOp, arith::SelectOp,
           BranchOpInterface, RegionBranchOpInterface,
           RegionBranchTerminatorOpInterface>(op) ||
      (isa<arith::SelectOp>(op) && isShaped(op->getOperand(0))))
    return op->emitOpError("cannot be compiled to a kernel");
  // What has a layout of its own, or is on the wrong device, is passed on as a
  // row-major copy.
  SmallVector<std::pair<OpOperand *, LazyTensor>, 0> copies;
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isShaped(operand.get()) || isa<tensor::DimOp>(op))
      continue;
    auto type = dyn_cast<MemRefType>(operand.get().getType());
    Device destination = residence.getDestination(operand);
    auto loop = dyn_cast<scf::ForOp>(op);
    Value carried = loop ? loop.getTiedLoopRegionIterArg(&operand) : nullptr;
    if (isOnlyFilled(carried)) {
      state.filled.insert(carried);
      copies.emplace_back(&operand,
                          memory.copyDense(getOn(operand.get(), destination),
                                           "a loop fills a buffer of its own"));
    } else if (destination != residence.get(operand.get()) ||
               (type && !type.getLayout().isIdentity() &&
                !isa<tensor::ExtractOp>(op))) {
      copies.emplace_back(&operand,
                          take(operand.get(), destination, kPassedOn));
    }
  }
  for (auto &[operand, copy] : copies) {
    auto type = cast<ShapedType>(operand->get().getType());
    operand->set(getMemRef(
        copy, RankedTensorType::get(type.getShape(), type.getElementType())));
  }
  exportTensors();
  for (OpOperand &operand : op->getOpOperands())
    operand.set(state.exported.lookup_or(operand.get(), operand.get()));
  for (Value result : op->getResults())
    result.setType(getMemRefType(result.getType()));

  Value replacement;
  if (isa<tensor::ExtractOp>(op))
    replacement = memref::LoadOp::create(b, op->getOperand(0),
                                         op->getOperands().drop_front());
  if (isa<tensor::DimOp>(op))
    replacement =
        memref::DimOp::create(b, op->getOperand(0), op->getOperand(1));
  if (replacement) {
    op->getResult(0).replaceAllUsesWith(replacement);
    state.traced.push_back(op);
  }
  return success(llvm::all_of(op->getRegions(), [&](Region &region) {
    return succeeded(lowerRegion(state, region));
  }));
}

LogicalResult BlockLowering::run() {
  auto all = llvm::to_vector(llvm::make_pointer_range(block));
  for (ArrayRef<Operation *> rest = all; !rest.empty();) {
    ArrayRef<Operation *> segment =
        rest.take_until([&](Operation *op) { return endsSegment(op); });
    Operation *end = rest[segment.size()];
    rest = rest.drop_front(segment.size() + 1);
    prepareSegment(segment);
    b.setInsertionPoint(end);
    for (Operation *op : segment) {
      if (!Tracer::canTrace(op))
        continue;
      if (failed(tracer.trace(op)))
        return failure();
      llvm::append_range(pending,
                         llvm::make_filter_range(op->getResults(), isShaped));
      state.traced.push_back(op);
    }
    b.setLoc(end->getLoc());
    if (auto exit = dyn_cast<func::ReturnOp>(end))
      lowerReturn(exit);
    else if (failed(lowerHostOp(end)))
      return failure();
  }
  eraseDeadKernels(block);
  return success();
}

static LogicalResult lowerFunction(func::FuncOp function, Globals &globals,
                                   const Residence &residence) {
  if (function.isExternal() && !function->hasAttr(kExternalAttr))
    return function.emitOpError("has no body to compile");
  if (isRuntimeName(function.getSymName()))
    return function.emitOpError("has a name that the runtime needs");
  Builder b(function);
  if (function.isExternal()) {
    auto lower = [](TypeRange types) {
      return llvm::map_to_vector(types,
                                 [](Type type) { return getMemRefType(type); });
    };
    function.setFunctionType(b.getFunctionType(
        lower(function.getArgumentTypes()), lower(function.getResultTypes())));
    return success();
  }
  for (BlockArgument argument : function.getArguments())
    argument.setType(getMemRefType(
        argument.getType(), function.getArgAttrDict(argument.getArgNumber())));

  FunctionState state{function,  globals,
                      residence, DenseMap<Value, Value>(),
                      {},        DenseSet<Value>()};
  if (failed(lowerRegion(state, function.getBody())))
    return failure();
  for (Operation *op : llvm::reverse(state.traced))
    op->erase();
  // Erases the sizes and constants that only the traced ops used.
  function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->getNumRegions() == 0 && isOpTriviallyDead(op))
      op->erase();
  });

  SmallVector<Type> results;
  llvm::BitVector stored(function.getNumResults());
  for (auto [index, type] : llvm::enumerate(function.getResultTypes())) {
    results.push_back(getMemRefType(type, function.getResultAttrDict(index)));
    stored[index] = bool(function.getResultAttr(index, kMutatesAttr));
  }
  function.setFunctionType(
      b.getFunctionType(function.front().getArgumentTypes(), results));
  return function.eraseResults(stored);
}

namespace {
struct FusePass : impl::FusePassBase<FusePass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto isTenonOp = [](Operation *op) {
      return isa_and_present<TenonDialect>(op->getDialect()) &&
             !isa<CheckOp>(op);
    };
    auto isStructured = [](Operation *op) {
      return isa_and_present<structured::StructuredDialect>(op->getDialect()) &&
             !isa<structured::YieldOp>(op) && !Tracer::canTrace(op);
    };
    if (failed(
            requireEarlierPass(*this, module, "tenon-to-linalg", isTenonOp)) ||
        failed(requireEarlierPass(*this, module, "tenon-expand-structured",
                                  isStructured)))
      return signalPassFailure();
    WalkResult unsupported = module.walk([](Operation *op) {
      auto isForeign = [](Type type) {
        return isa<BaseMemRefType, VectorType, UnrankedTensorType>(type) ||
               (isa<TensorType>(type) &&
                !getElementTypeOrSelf(type).isSignlessIntOrIndexOrFloat());
      };
      auto function = dyn_cast<func::FuncOp>(op);
      if (llvm::none_of(op->getResultTypes(), isForeign) &&
          (!function || llvm::none_of(function.getArgumentTypes(), isForeign)))
        return WalkResult::advance();
      return WalkResult(op->emitOpError(
          "has a type that is neither a scalar nor a ranked tensor of reals"));
    });
    if (unsupported.wasInterrupted())
      return signalPassFailure();

    convertAssertsToChecks(module);
    separateCallees(module);
    auto functions = llvm::to_vector(module.getOps<func::FuncOp>());
    IRRewriter rewriter(&getContext());
    for (func::FuncOp function : functions)
      (void)eraseUnreachableBlocks(rewriter, function.getBody());
    std::optional<Residence> residence = Residence::analyze(
        module,
        accelerator.empty() ? nullptr : rewriter.getStringAttr(accelerator));
    if (!residence)
      return signalPassFailure();
    Globals globals(module);
    for (func::FuncOp function : functions)
      if (failed(lowerFunction(function, globals, *residence)))
        return signalPassFailure();
  }
};
} // namespace

} // namespace tenon
