// What the end of a schedule shows: which stores nobody needs.

#include "Schedule.h"

using namespace mlir;

namespace tenon::fusion {

/// Whether each iteration of the shared loops writes one dense block.
static bool writesBlocks(const Kernel &kernel, const Nest &nest) {
  Size block = product(nest.getParallelSizes().drop_front(kernel.sharedCount));
  return llvm::all_of(
      ArrayRef(nest.output.strides).take_front(kernel.sharedCount),
      [&](const Size &stride) { return stride.divide(block).has_value(); });
}

static bool reads(const Nest &nest, const Buffer *buffer) {
  return llvm::any_of(getLoads(nest.value), [&](const Expr *load) {
    return load->access.buffer == buffer;
  });
}

/// `needed` holds the buffers that later kernels read.
static void pruneNests(ExprPool &pool, Kernel &kernel,
                       const DenseSet<const Buffer *> &needed) {
  for (size_t index = kernel.nests.size(); index-- > 0;) {
    const Nest &nest = kernel.nests[index];
    Buffer *buffer = nest.output.buffer;
    if (buffer->isLiveOut || needed.contains(buffer))
      continue;
    SmallVector<Nest *> readers;
    for (Nest &later : llvm::drop_begin(kernel.nests, index + 1))
      if (reads(later, buffer))
        readers.push_back(&later);

    // Uses that part and meet again in one nest need no memory between.
    if (readers.size() == 1 && nest.sizes.size() == kernel.sharedCount &&
        readers.front()->sizes.size() == kernel.sharedCount) {
      Nest &reader = *readers.pop_back_val();
      reader.value = pool.rewrite(reader.value, [&](const Expr &expr) {
        if (expr.access.buffer == buffer)
          return nest.value;
        if (expr.kind == Expr::Kind::Position)
          return pool.position(expr.access);
        return pool.load(expr.access,
                         expr.isView() ? nullptr : expr.operands[0]);
      });
    }
    if (readers.empty())
      kernel.nests.erase(kernel.nests.begin() + index);
    else if (writesBlocks(kernel, nest))
      kernel.locals.insert(buffer);
  }
}

void pruneKernels(ExprPool &pool, std::vector<Kernel> &kernels) {
  DenseSet<const Buffer *> needed;
  for (Kernel &kernel : llvm::reverse(kernels)) {
    pruneNests(pool, kernel, needed);
    for (const Nest &nest : kernel.nests)
      for (const Expr *load : getLoads(nest.value))
        needed.insert(load->access.buffer);
    for (const LazyTensor &tensor : llvm::concat<const LazyTensor>(
             llvm::make_second_range(kernel.serial.inputs),
             kernel.serial.outputs))
      needed.insert(tensor.value->access.buffer);
  }
  std::erase_if(kernels, [](const Kernel &kernel) {
    return kernel.nests.empty() && !kernel.serial.op;
  });
}

} // namespace tenon::fusion
