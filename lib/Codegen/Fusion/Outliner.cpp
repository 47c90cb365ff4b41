#include "Outliner.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tenon/Codegen/Kernel.h"
#include "tenon/Dialect/Ops.h"

using namespace mlir;

namespace tenon::fusion {

Value getOrAllocate(ImplicitLocOpBuilder &b, SizeTable &sizes, Buffer &buffer) {
  if (buffer.memref)
    return buffer.memref;
  auto alloc =
      memref::AllocOp::create(b, getBufferType(buffer.element),
                              sizes.materialize(b, buffer.count).get(b));
  if (buffer.isInvariant)
    alloc->setAttr(kInvariantAttr, b.getUnitAttr());
  if (buffer.isOnGpu)
    alloc->setAttr(kOnGpuAttr, b.getUnitAttr());
  return buffer.memref = alloc;
}

namespace {
/// Writes one kernel's function, which gains an argument for each host value
/// that it turns out to need.
class KernelWriter {
public:
  KernelWriter(ImplicitLocOpBuilder &host, SizeTable &sizes,
               const Kernel &kernel)
      : host(host), sizes(sizes), kernel(kernel),
        b(kernel.serial.op ? kernel.serial.op->getLoc() : kernel.nests[0].loc,
          host.getContext()),
        function(func::FuncOp::create(b.getLoc(), "kernel",
                                      b.getFunctionType({}, {}))) {
    b.setInsertionPointToStart(function->addEntryBlock());
  }

  OwningOpRef<func::FuncOp> write();
  SmallVector<Value> getOperands() const {
    return llvm::to_vector(arguments.keys());
  }

private:
  Value capture(Value hostValue);
  Index get(const Size &size);
  Value get(Buffer *buffer);
  Value getView(const Access &access, ArrayRef<Size> shape);
  Index getPosition(const Access &access);
  Value write(const Expr &expr, ValueRange operands);
  void write(const Nest &nest);
  void write(const SerialLoop &loop);

  ImplicitLocOpBuilder &host;
  SizeTable &sizes;
  const Kernel &kernel;
  ImplicitLocOpBuilder b;
  OwningOpRef<func::FuncOp> function;
  llvm::MapVector<Value, BlockArgument> arguments;
  DenseSet<Value> invariant;
  DenseMap<Buffer *, Value> locals;
  /// Outside the stages, so that equal sizes are one value.
  std::map<Size, Index> products;
};
} // namespace

Value KernelWriter::capture(Value hostValue) {
  BlockArgument &argument = arguments[hostValue];
  if (!argument)
    argument = function->front().addArgument(hostValue.getType(), b.getLoc());
  return argument;
}

Index KernelWriter::get(const Size &size) {
  auto [entry, isNew] = products.try_emplace(size, 1);
  if (!isNew)
    return entry->second;
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(&function->front());
  for (unsigned symbol : size.getSymbols())
    entry->second =
        entry->second * Index(b, capture(sizes.materialize(host, symbol)));
  return entry->second = entry->second * size.getFactor();
}

Value KernelWriter::get(Buffer *buffer) {
  if (!kernel.locals.contains(buffer)) {
    Value argument = capture(getOrAllocate(host, sizes, *buffer));
    if (buffer->isInvariant)
      invariant.insert(argument);
    return argument;
  }
  Value &local = locals[buffer];
  if (!local)
    local = memref::AllocOp::create(b, getBufferType(buffer->element),
                                    get(buffer->count).get(b));
  return local;
}

Value KernelWriter::getView(const Access &access, ArrayRef<Size> shape) {
  auto fold = [&](const Size &size) { return get(size).fold(b); };
  Value buffer = get(access.buffer);
  auto extents = llvm::map_to_vector(shape, fold);
  auto strides = llvm::map_to_vector(
      ArrayRef(access.strides).take_front(shape.size()), fold);
  return memref::ReinterpretCastOp::create(b, buffer, fold(access.offset),
                                           extents, strides);
}

Index KernelWriter::getPosition(const Access &access) {
  Index position = get(access.offset);
  for (auto [loop, stride] : llvm::enumerate(access.strides))
    if (!stride.is(0))
      position =
          position +
          Index(b, linalg::IndexOp::create(b, loop).getResult()) * get(stride);
  return position;
}

Value KernelWriter::write(const Expr &expr, ValueRange operands) {
  switch (expr.kind) {
  case Expr::Kind::Load:
    return memref::LoadOp::create(
        b, get(expr.access.buffer),
        (Index(b, operands[0]) + getPosition(expr.access)).get(b));
  case Expr::Kind::Position:
    return getPosition(expr.access).get(b);
  case Expr::Kind::Scalar:
    return capture(expr.scalar);
  case Expr::Kind::Compute:
    return b
        .create(b.getLoc(), expr.name->getIdentifier(), operands, expr.type,
                expr.attributes.getValue())
        ->getResult(0);
  case Expr::Kind::Checked:
    CheckOp::create(b, TypeRange(), operands.drop_front(),
                    expr.attributes.getValue());
    return operands[0];
  }
  llvm_unreachable("unknown kind of expression");
}

void KernelWriter::write(const Nest &nest) {
  b.setLoc(nest.loc);
  SmallVector<const Expr *> parts = flatten(nest.value);
  auto views = llvm::filter_to_vector(parts, std::mem_fn(&Expr::isView));
  auto inputs = llvm::map_to_vector(views, [&](const Expr *view) {
    return getView(view->access, nest.sizes);
  });

  // Some operand must span each loop, to give it its size.
  unsigned rank = nest.sizes.size();
  unsigned outputRank = inputs.empty() ? rank : nest.parallelCount;
  Value output =
      getView(nest.output, ArrayRef(nest.sizes).take_front(outputRank));
  SmallVector<AffineMap> maps(inputs.size() + 1,
                              b.getMultiDimIdentityMap(rank));
  maps.back() = maps.back().dropResults(
      llvm::to_vector(llvm::seq<int64_t>(outputRank, rank)));
  SmallVector<utils::IteratorType> iterators(nest.parallelCount,
                                             utils::IteratorType::parallel);
  iterators.resize(rank, utils::IteratorType::reduction);

  if (nest.reducer) {
    Value whole = outputRank == nest.parallelCount
                      ? output
                      : getView(nest.output, nest.getParallelSizes());
    Value identity = arith::ConstantOp::create(b, nest.reducer->identity);
    linalg::FillOp::create(b, identity, whole);
  }
  auto op = linalg::GenericOp::create(b, inputs, output, maps, iterators);
  if (nest.isContraction)
    op->setAttr(kContractionAttr, b.getUnitAttr());

  OpBuilder::InsertionGuard guard(b);
  Block *body = b.createBlock(&op.getRegion());
  DenseMap<const Expr *, Value> values;
  for (const Expr *view : views)
    values[view] = body->addArgument(view->type, nest.loc);
  Value total = body->addArgument(nest.value->type, nest.loc);
  for (const Expr *part : parts) {
    if (part->isView())
      continue;
    Value value = write(
        *part, llvm::map_to_vector(part->operands, [&](const Expr *operand) {
          return values[operand];
        }));
    values[part] = value;
  }
  Value result = values[nest.value];
  if (nest.reducer)
    result =
        b.create(nest.loc, nest.reducer->name.getIdentifier(), {total, result},
                 result.getType(), nest.reducer->attributes.getValue())
            ->getResult(0);
  linalg::YieldOp::create(b, result);
}

void KernelWriter::write(const SerialLoop &loop) {
  IRMapping captured;
  for (const auto &[tensor, view] : loop.inputs)
    captured.map(tensor, getView(view.value->access, view.sizes));
  auto outputs = llvm::map_to_vector(loop.outputs, [&](const LazyTensor &view) {
    return getView(view.value->access, view.sizes);
  });
  llvm::SetVector<Value> scalars(llvm::from_range, loop.op->getOperands());
  getUsedValuesDefinedAbove(loop.op->getRegions(), scalars);
  for (Value scalar : scalars) {
    if (isa<ShapedType>(scalar.getType()))
      continue;
    if (matchPattern(scalar, m_Constant()))
      b.clone(*scalar.getDefiningOp(), captured);
    else
      captured.map(scalar, capture(scalar));
  }
  cloneSerialLoop(b, loop.op, captured, outputs);
}

OwningOpRef<func::FuncOp> KernelWriter::write() {
  for (const Nest &nest : kernel.nests)
    write(nest);
  if (kernel.serial.op)
    write(kernel.serial);
  for (const Nest &nest : kernel.nests)
    if (Value local = locals.lookup(nest.output.buffer))
      memref::DeallocOp::create(b, local);
  func::ReturnOp::create(b);

  func::FuncOp op = *function;
  op.setPrivate();
  op.setFunctionType(b.getFunctionType(op.front().getArgumentTypes(), {}));
  op->setAttr(kKernelAttr, b.getUnitAttr());
  if (!kernel.serial.op)
    op->setAttr(kSharedLoopsAttr, b.getI64IntegerAttr(kernel.sharedCount));
  if (kernel.isInvariant)
    op->setAttr(kInvariantAttr, b.getUnitAttr());
  if (kernel.isOnGpu)
    op->setAttr(kOnGpuAttr, b.getUnitAttr());
  if (kernel.isTransfer)
    op->setAttr(kTransferAttr, b.getUnitAttr());
  for (BlockArgument argument : op.getArguments())
    if (invariant.contains(argument))
      op.setArgAttr(argument.getArgNumber(), kInvariantAttr, b.getUnitAttr());
  return std::move(function);
}

func::FuncOp Outliner::intern(OwningOpRef<func::FuncOp> function) {
  using Equivalence = OperationEquivalence;
  llvm::hash_code hash(0);
  function->getBody().walk([&](Operation *op) {
    hash = llvm::hash_combine(
        hash, Equivalence::computeHash(op, Equivalence::ignoreHashValue,
                                       Equivalence::ignoreHashValue,
                                       Equivalence::IgnoreLocations));
  });
  for (auto &[_, twin] : llvm::make_range(kernels.equal_range(hash))) {
    function->setSymName(twin.getSymName());
    if (Equivalence::isEquivalentTo(*function, twin,
                                    Equivalence::IgnoreLocations))
      return twin;
  }
  function->setSymName("kernel_" + std::to_string(kernels.size()));
  symbols.insert(*function);
  return kernels.emplace(hash, function.release())->second;
}

void Outliner::launch(ImplicitLocOpBuilder &host, SizeTable &sizes,
                      const Kernel &kernel) {
  KernelWriter writer(host, sizes, kernel);
  OwningOpRef<func::FuncOp> function = writer.write();
  // The call has the locations of all that was fused, since the kernel may be
  // shared.
  llvm::SetVector<Location> origins;
  for (const Nest &nest : kernel.nests) {
    for (const Expr *part : flatten(nest.value))
      if (part->origin && !part->operands.empty())
        origins.insert(Location(part->origin));
    origins.insert(nest.loc);
  }
  Location loc = origins.empty() ? function->getLoc()
                                 : host.getFusedLoc(origins.getArrayRef());
  func::CallOp::create(host, loc, intern(std::move(function)),
                       writer.getOperands());
}

void Outliner::awaitChecks(ImplicitLocOpBuilder &host) {
  callRuntime(host, symbols, "tenonAwaitChecks", {});
}

memref::GlobalOp Outliner::getGlobal(ElementsAttr value, Location loc) {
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

} // namespace tenon::fusion
