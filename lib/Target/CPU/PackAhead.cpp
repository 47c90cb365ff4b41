#include "PackAhead.h"

#include "tenon/Dialect/Dialect.h"
#include "tenon/Support/Recompute.h"

using namespace mlir;

namespace tenon::cpu {

bool LaunchedKernel::isFrozen(Value buffer) const {
  auto argument = dyn_cast<BlockArgument>(buffer);
  return argument && kernel::FuncOp(function).getArgAttr(
                         argument.getArgNumber(), kFrozenAttr);
}

Value LaunchedKernel::packAhead(
    Emitter &b, SmallVector<View> sources, Indices sizes, Type element,
    Index count,
    function_ref<void(ArrayRef<View>, const Indices &, Value)> pack) {
  SmallVector<Index *> indices(llvm::make_pointer_range(sizes));
  for (View &source : sources) {
    indices.push_back(&source.offset);
    llvm::append_range(indices, llvm::make_pointer_range(source.strides));
  }
  bool hoists =
      count.getConstant() &&
      llvm::all_of(indices, [](Index *each) { return each->getConstant(); }) &&
      llvm::all_of(sources,
                   [&](const View &source) { return isFrozen(source.buffer); });
  MemRefType type = getBufferType(element);

  // The packing kernel takes the sources, the sizes, and the packed buffer.
  auto inputs =
      llvm::filter_to_vector(function.getArguments(), [&](Value argument) {
        return llvm::any_of(sources,
                            [&](const View &source) {
                              return source.buffer == argument;
                            }) ||
               (!hoists && argument.getType().isIndex());
      });
  SmallVector<Type> types{ValueRange(inputs).getTypes()};
  types.push_back(type);
  OpBuilder::InsertionGuard guard(b);
  kernel::FuncOp packer =
      b.beginFunction((function.getSymName() + "_pack").str(), types);
  packer.setFrozen(hoists || function.getFrozen());
  IRMapping inside;
  inside.map(inputs, packer.getArguments());
  for (Index *index : indices)
    if (!index->getConstant())
      *index = Index(b, recompute(b, index->get(b), function, inside));
  for (View &source : sources)
    source.buffer = inside.lookup(source.buffer);
  pack(sources, sizes, packer.getArguments().back());

  for (kernel::LaunchOp launch : launches) {
    b.setInsertionPoint(launch);
    IRMapping outside;
    outside.map(function.getArguments(), launch.getOperands());
    auto packed = kernel::BufferOp::create(
        b, element,
        count.getConstant() ? count.fold(b)
                            : recompute(b, count.get(b), function, outside));
    packed.setFrozen(packer.getFrozen());
    auto operands = llvm::map_to_vector(
        inputs, [&](Value input) { return outside.lookup(input); });
    operands.push_back(packed);
    kernel::LaunchOp::create(b, packer.getSymName(), operands);
    launch.getArgumentsMutable().append(packed.getResult());
  }
  (void)function.insertArgument(function.getNumArguments(), type, {},
                                function.getLoc());
  return function.getArguments().back();
}

void LaunchedKernel::eraseUnusedBuffers() {
  llvm::BitVector unused;
  for (Value argument : function.getArguments())
    unused.push_back(isShaped(argument) && argument.use_empty());
  (void)function.eraseArguments(unused);
  for (kernel::LaunchOp launch : launches)
    launch->eraseOperands(unused);
}

} // namespace tenon::cpu
