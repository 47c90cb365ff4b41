#include "Schedule.h"

#include "tenon/Codegen/Kernel.h"

using namespace mlir;

namespace tenon::fusion {

/// A reduction with few results is split in parts of about this many elements,
/// if it has several.
static constexpr int64_t kPartSize = 8192;
/// A narrower product is better off as a plain reduction, unless it is this
/// deep and on the CPU.
static constexpr double kMinColumns = 4, kMinNarrowDepth = 64;
/// A filter that is read so often pays for a copy in a better order.
static constexpr double kMinFilterUses = 8;

static SmallVector<int64_t> getIdentityOrder(size_t rank) {
  return llvm::to_vector(llvm::seq(int64_t(rank)));
}

static bool isStatic(const Access &access) {
  return access.offset.isStatic() &&
         llvm::all_of(access.strides, std::mem_fn(&Size::isStatic));
}

static bool isInvariant(const Nest &nest) {
  return product(nest.sizes).isStatic() &&
         llvm::all_of(flatten(nest.value), [](const Expr *part) {
           return part->kind != Expr::Kind::Scalar && isStatic(part->access) &&
                  (!part->access.buffer || part->access.buffer->isInvariant);
         });
}

LazyTensor Schedule::allocate(Type element, ArrayRef<Size> shape,
                              ArrayRef<int64_t> order) {
  Buffer *buffer = addBuffer({element, product(shape)});
  buffer->isOnGpu = onGpu;
  return {Sizes(shape), pool.load({buffer, 0, getDenseStrides(shape, order)})};
}

Kernel &Schedule::addKernel() {
  Kernel &kernel = kernels.emplace_back();
  kernel.position = nextPosition++;
  kernel.isOnGpu = onGpu;
  return kernel;
}

void Schedule::add(Nest nest) {
  if (product(nest.getParallelSizes()).is(0))
    return;
  nest.simplify(pool);
  Buffer &output = *nest.output.buffer;
  llvm::SetVector<Kernel *> producers(llvm::from_range, output.writers);
  for (const Expr *load : getLoads(nest.value))
    producers.insert_range(load->access.buffer->writers);

  // The more a producer does, the more there is to gain in its cache.
  SmallVector<Kernel *> candidates(producers.getArrayRef());
  llvm::erase_if(candidates, [&](Kernel *kernel) {
    return kernel->nests.empty() || kernel->isTransfer ||
           kernel->isInvariant != output.isInvariant ||
           llvm::is_contained(output.writers, kernel);
  });
  llvm::stable_sort(candidates, [](Kernel *lhs, Kernel *rhs) {
    return product(lhs->nests.front().sizes).estimate() >
           product(rhs->nests.front().sizes).estimate();
  });
  Kernel *host = nullptr;
  for (Kernel *candidate : candidates) {
    bool isLast = llvm::all_of(producers, [&](Kernel *producer) {
      return producer->position <= candidate->position;
    });
    if ((!isLast && candidate->hasSuccessor) ||
        !tryJoin(pool, *candidate, nest))
      continue;
    host = candidate;
    if (!isLast)
      host->position = nextPosition++;
    break;
  }
  if (!host) {
    host = &addKernel();
    host->sharedCount = nest.parallelCount;
    host->isInvariant = output.isInvariant;
    host->nests.push_back(std::move(nest));
  }
  for (Kernel *producer : producers)
    producer->hasSuccessor = producer->hasSuccessor || producer != host;
  output.writers.push_back(host);
}

void Schedule::store(const LazyTensor &tensor, const Access &target) {
  Nest nest{loc, tensor.sizes, tensor.getRank(), tensor.value, target};
  SmallVector<int64_t> order = getIdentityOrder(tensor.getRank());
  sortByStride(order, target.strides);
  nest.reorder(pool, order);
  add(std::move(nest));
}

LazyTensor Schedule::addTemporary(Nest nest, ArrayRef<int64_t> order,
                                  bool mayHoist) {
  LazyTensor result = allocate(nest.value->type, nest.getParallelSizes(),
                               order.take_front(nest.parallelCount));
  nest.output = result.value->access;
  nest.output.strides.resize(nest.sizes.size());
  nest.output.buffer->isTemporary = true;
  nest.output.buffer->isInvariant =
      canHoist(onGpu) && mayHoist && isInvariant(nest);
  nest.reorder(pool, order);
  add(std::move(nest));
  return result;
}

LazyTensor Schedule::materialize(const LazyTensor &tensor) {
  if (tensor.value->isView())
    return tensor;
  unsigned rank = tensor.getRank();
  SmallVector<const Expr *> parts = flatten(tensor.value);
  Nest nest{loc, tensor.sizes, rank, tensor.value};
  // An empty dynamic dimension may be all that keeps a load in bounds.
  for (auto [dim, size] : llvm::enumerate(nest.sizes))
    if (size.isStatic() && !size.is(0) &&
        llvm::all_of(parts, [&](const Expr *part) {
          return !part->hasAccess() || part->access.strides[dim].is(0);
        }))
      size = 1;
  SmallVector<int64_t> order = getIdentityOrder(rank);
  sortByStride(order, getLeadingStrides(tensor.value, rank));

  Access access = addTemporary(nest, order).value->access;
  for (auto [size, stride] : llvm::zip(nest.sizes, access.strides))
    if (size.is(1))
      stride = 0;
  return {tensor.sizes, pool.load(access)};
}

/// Whether `tensor` is a view with the strides of dense memory.
static bool isDense(const LazyTensor &tensor, ArrayRef<int64_t> order) {
  if (!tensor.value->isView())
    return false;
  for (auto [size, stride, dense] :
       llvm::zip(tensor.sizes, tensor.value->access.strides,
                 getDenseStrides(tensor.sizes, order)))
    if (!size.is(1) && stride != dense)
      return false;
  return true;
}

LazyTensor Schedule::materializeDense(const LazyTensor &tensor,
                                      ArrayRef<int64_t> order) {
  if (isDense(tensor, order))
    return tensor;
  return addTemporary({loc, tensor.sizes, tensor.getRank(), tensor.value},
                      order.empty() ? getIdentityOrder(tensor.getRank())
                                    : order);
}

LazyTensor Schedule::takeDense(const LazyTensor &tensor,
                               ArrayRef<int64_t> order) {
  const Access &access = tensor.value->access;
  LazyTensor result = tensor;
  if (!isDense(tensor, order) || !access.offset.is(0) ||
      access.buffer->count != product(tensor.sizes) || access.buffer->memref ||
      access.buffer->isInvariant || access.buffer->isLiveOut)
    result =
        addTemporary({loc, tensor.sizes, tensor.getRank(), tensor.value},
                     order.empty() ? getIdentityOrder(tensor.getRank()) : order,
                     /*mayHoist=*/false);
  result.value->access.buffer->isLiveOut = true;
  return result;
}

LazyTensor Schedule::transfer(const LazyTensor &tensor) {
  SmallVector<int64_t> order = getIdentityOrder(tensor.getRank());
  sortByStride(order, getLeadingStrides(tensor.value, tensor.getRank()));
  onGpu = !onGpu;
  Access source = materializeDense(tensor, order).value->access;
  onGpu = !onGpu;

  LazyTensor result = allocate(tensor.value->type, tensor.sizes, order);
  Buffer *buffer = result.value->access.buffer;
  for (Kernel *producer : source.buffer->writers)
    producer->hasSuccessor = true;
  Kernel &kernel = addKernel();
  kernel.isTransfer = true;
  kernel.sharedCount = 1;
  kernel.nests.push_back({loc,
                          {buffer->count},
                          1,
                          pool.load({source.buffer, source.offset, {1}}),
                          {buffer, 0, {1}}});
  buffer->writers.push_back(&kernel);
  return result;
}

static bool isProductOfViews(const Nest &nest) {
  auto isFactor = [](const Expr *factor) {
    return (factor->is<arith::ExtFOp>() ? factor->operands[0] : factor)
        ->isView();
  };
  return nest.value->is<arith::MulFOp>() &&
         llvm::all_of(nest.value->operands, isFactor);
}

/// If `nest` is a matrix product that is worth tiling, puts its parallel loops
/// in the order batch, rows, column.
static bool orderAsContraction(const Nest &nest, MutableArrayRef<int64_t> order,
                               bool onGpu) {
  if (!isProductOfViews(nest) ||
      nest.reducer->name.getTypeID() != TypeID::get<arith::AddFOp>() ||
      !(nest.value->type.isF32() || nest.value->type.isF64()) ||
      product(nest.sizes).is(0))
    return false;

  enum Role : uint8_t { Batch, Row, Column };
  const Access &lhs = nest.getFactor(0), &rhs = nest.getFactor(1);
  SmallVector<Role> roles(nest.parallelCount, Batch);
  for (auto [loop, role] : llvm::enumerate(roles))
    if (!nest.sizes[loop].is(1) && rhs.strides[loop].is(0))
      role = Row;
  auto column = llvm::find_if(llvm::reverse(order), [&](int64_t loop) {
    return !nest.sizes[loop].is(1) && roles[loop] != Row &&
           lhs.strides[loop].is(0);
  });
  if (column == order.rend() || !llvm::is_contained(roles, Row))
    return false;
  double depth =
      product(ArrayRef(nest.sizes).drop_front(nest.parallelCount)).estimate();
  if (nest.sizes[*column].estimate() < kMinColumns &&
      (onGpu || depth < kMinNarrowDepth))
    return false;
  roles[*column] = Column;
  llvm::stable_sort(order, [&](int64_t first, int64_t second) {
    return roles[first] < roles[second];
  });
  return true;
}

/// A depthwise convolution's vectors run along its channels, so its filters are
/// stored that way too.
const Expr *Schedule::alignFilter(const Nest &nest) {
  if (!isProductOfViews(nest))
    return nest.value;
  const Access &image = nest.getFactor(0), &filter = nest.getFactor(1);
  Sizes shape = nest.sizes;
  for (auto [size, stride] : llvm::zip(shape, filter.strides))
    size = stride.is(0) ? 1 : size;
  unsigned lanes = 0;
  while (lanes < nest.parallelCount &&
         (shape[lanes].is(1) || !image.strides[lanes].is(1)))
    ++lanes;
  if (lanes == nest.parallelCount || filter.strides[lanes].is(1) ||
      filter == image ||
      product(nest.sizes).estimate() <
          kMinFilterUses * product(shape).estimate())
    return nest.value;
  SmallVector<int64_t> order = getIdentityOrder(shape.size());
  std::rotate(order.begin() + lanes, order.begin() + lanes + 1, order.end());
  Access aligned =
      materializeDense({shape, pool.load(filter)}, order).value->access;
  for (auto [size, stride] : llvm::zip(shape, aligned.strides))
    stride = size.is(1) ? 0 : stride;
  return pool.mapAccesses(nest.value, [&](Access &access) {
    access = access == filter ? aligned : access;
  });
}

/// Reduces equal parts of the outermost reduction loop in parallel, then what
/// is left of it, and then all their results.
LazyTensor Schedule::splitReduction(Nest nest, bool alongRows) {
  unsigned loop = nest.parallelCount;
  Size length = nest.sizes[loop];
  // A part has all results on the CPU, and a block's worth of them on the GPU.
  double results = product(nest.getParallelSizes()).estimate();
  if (onGpu)
    results = std::min(results, alongRows ? 1.0 : 32.0);
  double inner =
      product(ArrayRef(nest.sizes).drop_front(loop + 1)).estimate() * results;
  auto step = std::max<int64_t>(int64_t(double(kPartSize) / inner), 1);
  Size count = sizes.divide(length, step);
  Size rest = sizes.add(length, count * -step);

  Sizes shape(nest.getParallelSizes());
  shape.push_back(rest.is(0) ? count : sizes.add(count, 1));
  SmallVector<int64_t> order = getIdentityOrder(shape.size());
  std::rotate(order.begin(), order.end() - 1, order.end());
  LazyTensor partials = allocate(nest.value->type, shape, order);
  nest.output = partials.value->access;
  nest.output.strides.resize(nest.sizes.size());
  Size slot = std::exchange(nest.output.strides[loop], 0);

  Nest parts = nest;
  parts.sizes[loop] = count * step;
  parts.split(pool, loop, step);
  parts.output.strides[loop] = slot;
  ++parts.parallelCount;
  llvm::append_range(order, llvm::seq<int64_t>(loop + 1, parts.sizes.size()));
  parts.reorder(pool, order);
  add(std::move(parts));
  if (!rest.is(0)) {
    nest.value = pool.mapAccesses(nest.value, [&](Access &access) {
      access.offset =
          sizes.add(access.offset, access.strides[loop] * count * step);
    });
    nest.sizes[loop] = rest;
    nest.output.offset = slot * count;
    add(nest);
  }
  return addTemporary({loc, shape, loop, partials.value, {}, nest.reducer},
                      getIdentityOrder(shape.size()));
}

LazyTensor Schedule::reduce(const LazyTensor &tensor, unsigned parallelCount,
                            const Reducer &reducer) {
  Nest nest{loc, tensor.sizes, parallelCount, tensor.value, {}, reducer};
  SmallVector<int64_t> order = getIdentityOrder(tensor.getRank());
  auto parallel = MutableArrayRef(order).take_front(parallelCount);
  nest.isContraction = orderAsContraction(nest, parallel, onGpu);
  Sizes strides = nest.isContraction
                      ? nest.getFactor(0).strides
                      : getLeadingStrides(tensor.value, tensor.getRank());
  sortByStride(MutableArrayRef(order).drop_front(parallelCount), strides);
  if (nest.isContraction)
    return addTemporary(nest, order);

  if (!onGpu)
    nest.value = alignFilter(nest);

  // Too few results leave threads idle: few rows, or few vectors of columns.
  Size results = product(nest.getParallelSizes());
  Size length = product(ArrayRef(nest.sizes).drop_front(parallelCount));
  bool alongRows =
      llvm::is_contained(ArrayRef(strides).drop_front(parallelCount), Size(1));
  int64_t enough = onGpu ? (alongRows ? 256 : 16384) : (alongRows ? 4 : 64);
  int64_t shortest = onGpu && !alongRows ? kPartSize / 8 : 4 * kPartSize;
  // A GPU's rows have a block each, but its columns may be too few at any size.
  bool areFew =
      results.isStatic()
          ? !results.is(0) && results.getFactor() < enough
          : onGpu && !alongRows && results.estimate() < double(enough);
  if (areFew && (!length.isStatic() || length.getFactor() >= shortest)) {
    Sizes shape(nest.getParallelSizes()), dense = getDenseStrides(shape);
    nest.output.strides = dense;
    nest.output.strides.resize(order.size());
    nest.reorder(pool, order);
    nest.simplify(pool);
    Buffer *buffer = splitReduction(nest, alongRows).value->access.buffer;
    return {shape, pool.load({buffer, 0, dense})};
  }
  sortByStride(parallel, strides);
  return addTemporary(nest, order);
}

void Schedule::addSerialLoop(SerialLoop loop) {
  Kernel &kernel = addKernel();
  for (const LazyTensor &tensor : llvm::concat<const LazyTensor>(
           llvm::make_second_range(loop.inputs), loop.outputs))
    for (Kernel *producer : tensor.value->access.buffer->writers)
      producer->hasSuccessor = true;
  for (const LazyTensor &output : loop.outputs)
    output.value->access.buffer->writers.push_back(&kernel);
  kernel.serial = std::move(loop);
}

std::vector<Kernel> Schedule::finish() {
  std::vector<Kernel> ordered;
  for (Kernel &kernel : kernels) {
    for (const Nest &nest : kernel.nests)
      nest.output.buffer->writers.clear();
    for (const LazyTensor &output : kernel.serial.outputs)
      output.value->access.buffer->writers.clear();
    ordered.push_back(std::move(kernel));
  }
  kernels.clear();
  llvm::sort(ordered, [](const Kernel &lhs, const Kernel &rhs) {
    return lhs.position < rhs.position;
  });
  pruneKernels(pool, ordered);
  return ordered;
}

} // namespace tenon::fusion
