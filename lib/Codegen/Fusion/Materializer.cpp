#include "Materializer.h"

#include "../KernelBuilder.h"

using namespace mlir;

namespace tenon::fusion {

/// A filter whose elements are read this many times pays for a copy in a better
/// order.
static constexpr double kMinFilterUses = 8;

LazyTensor Materializer::allocate(Type element, ArrayRef<Size> shape,
                                  ArrayRef<int64_t> order) {
  Value buffer =
      allocateBuffer(host, sizes, element, product(shape), device.name);
  available[buffer] = product(shape);
  return {Sizes(shape), pool.load({buffer, 0, getDenseStrides(shape, order)})};
}

void Materializer::store(const LazyTensor &tensor, const Access &target,
                         StringRef reason) {
  SmallVector<int64_t> order = getIdentityOrder(tensor.getRank());
  sortByStride(order, target.strides);
  writeStage(host, pool, sizes, device.name,
             {.sizes = tensor.sizes,
              .values = {tensor.value},
              .parallelCount = tensor.getRank(),
              .order = order,
              .outputs = {target},
              .copyReason = reason});
}

Exprs Materializer::storeInNewBuffers(Store store) {
  Exprs views;
  for (const Expr *value : store.values) {
    views.push_back(
        allocate(value->type,
                 ArrayRef(store.sizes).take_front(store.parallelCount),
                 ArrayRef(store.order).take_front(store.parallelCount))
            .value);
    store.outputs.push_back(views.back()->access);
  }
  writeStage(host, pool, sizes, device.name, store);
  return views;
}

LazyTensor Materializer::materialize(const LazyTensor &tensor) {
  if (tensor.value->isView())
    return tensor;
  unsigned rank = tensor.getRank();
  SmallVector<const Expr *> parts = flatten(tensor.value);
  Store store{tensor.sizes, {tensor.value}, rank, getIdentityOrder(rank),
              {},           tensor.causal};
  // An empty dynamic dimension may be all that keeps a load in bounds.
  for (auto [dim, size] : llvm::enumerate(store.sizes))
    if (size.isStatic() && !size.is(0) &&
        llvm::all_of(parts, [&](const Expr *part) {
          return !part->hasAccess() || part->access.strides[dim].is(0);
        }))
      size = 1;
  sortByStride(store.order, getLeadingStrides(tensor.value, rank));

  Access access = storeInNewBuffers(store).front()->access;
  for (auto [size, stride] : llvm::zip(store.sizes, access.strides))
    if (size.is(1))
      stride = 0;
  return {tensor.sizes, pool.load(access)};
}

LazyTensor Materializer::materializeNarrow(const LazyTensor &tensor) {
  const Expr *cast = tensor.value;
  if (!cast->widensByte() || !device.costs->tilesIntegers())
    return materialize(tensor);
  LazyTensor bytes =
      materialize({tensor.sizes, cast->operands[0], tensor.causal});
  return {tensor.sizes,
          pool.compute(*cast->name, cast->attributes, cast->type, bytes.value)};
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

LazyTensor Materializer::copyDense(const LazyTensor &tensor, StringRef reason,
                                   ArrayRef<int64_t> order) {
  Store store{.sizes = tensor.sizes,
              .values = {tensor.value},
              .parallelCount = tensor.getRank(),
              .order = order.empty() ? getIdentityOrder(tensor.getRank())
                                     : llvm::to_vector(order),
              .copyReason = reason};
  return {tensor.sizes, storeInNewBuffers(store).front()};
}

LazyTensor Materializer::materializeDense(const LazyTensor &tensor,
                                          StringRef reason,
                                          ArrayRef<int64_t> order) {
  return isDense(tensor, order) ? tensor : copyDense(tensor, reason, order);
}

LazyTensor Materializer::takeDense(const LazyTensor &tensor, StringRef reason,
                                   ArrayRef<int64_t> order) {
  const Access &access = tensor.value->access;
  auto count = available.find(access.buffer);
  bool isWholeBuffer = isDense(tensor, order) && access.offset.is(0) &&
                       count != available.end() &&
                       count->second == product(tensor.sizes);
  LazyTensor result = isWholeBuffer ? tensor : copyDense(tensor, reason, order);
  available.erase(result.value->access.buffer);
  return result;
}

LazyTensor Materializer::transfer(const LazyTensor &tensor, Device from) {
  SmallVector<int64_t> order = getIdentityOrder(tensor.getRank());
  sortByStride(order, getLeadingStrides(tensor.value, tensor.getRank()));
  Device to = std::exchange(device, from);
  Access source =
      materializeDense(tensor, "only dense memory can move between devices",
                       order)
          .value->access;
  device = to;

  LazyTensor result = allocate(tensor.value->type, tensor.sizes, order);
  KernelBuilder b(host, sizes, to.name ? to.name : from.name);
  Value count = b.get(product(tensor.sizes)).get(b),
        offset = b.get(source.offset).get(b);
  kernel::TransferOp::create(b, count, source.buffer, offset,
                             result.value->access.buffer,
                             /*to_host=*/!to.name,
                             /*peer=*/to.name ? from.name : StringAttr());
  return result;
}

void Materializer::scan(Store store) {
  store.isScan = true;
  store.parallelCount = store.sizes.size() - 1;
  store.order = getIdentityOrder(store.sizes.size());
  writeStage(host, pool, sizes, device.name, store);
}

LazyTensor Materializer::sort(const LazyTensor &keys, const Size &begin,
                              const Size &end) {
  Access source =
      materializeDense(keys, "a sort reads dense rows").value->access;
  LazyTensor order = allocate(host.getI64Type(), keys.sizes);
  KernelBuilder b(host, sizes, device.name);
  auto get = [&](const Size &size) { return b.get(size).get(b); };
  Value rows = get(product(ArrayRef(keys.sizes).drop_back())),
        length = get(keys.sizes.back()), offset = get(source.offset),
        first = get(begin), last = get(end);
  kernel::SortOp::create(b, rows, length, source.buffer, offset, first, last,
                         order.value->access.buffer);
  return order;
}

/// The two views that `value` is the product of, perhaps after widening them.
static std::optional<std::array<Access, 2>> matchProduct(const Expr *value) {
  bool isExact = value->is<arith::MulIOp>() &&
                 llvm::all_of(value->operands, std::mem_fn(&Expr::widensByte));
  if (!value->is<arith::MulFOp>() && !isExact)
    return std::nullopt;
  std::array<Access, 2> factors;
  for (auto [factor, operand] : llvm::zip(factors, value->operands)) {
    const Expr *view = operand->is<arith::ExtFOp>() || operand->widensByte()
                           ? operand->operands[0]
                           : operand;
    if (!view->isView())
      return std::nullopt;
    factor = view->access;
  }
  return factors;
}

/// If `store` is a matmul that is worth tiling, puts its loops in the order
/// batch, M, N, K.
static bool orderAsContraction(Store &store, const CostModel &costs) {
  const Sizes &sizes = store.sizes;
  Type type = store.values.front()->type;
  auto factors = matchProduct(store.values.front());
  if (!factors || !store.reducer->isSum ||
      !(type.isF32() || type.isF64() || type.isInteger(32)) ||
      product(sizes).is(0) ||
      (!costs.tilesIntegers() && llvm::any_of(store.values.front()->operands,
                                              std::mem_fn(&Expr::widensByte))))
    return false;

  enum Role : uint8_t { Batch, M, N };
  const auto &[lhs, rhs] = *factors;
  SmallVector<Role> roles(store.parallelCount, Batch);
  for (auto [loop, role] : llvm::enumerate(roles))
    if (!sizes[loop].is(1) && rhs.strides[loop].is(0))
      role = M;
  auto parallel = MutableArrayRef(store.order).take_front(store.parallelCount);
  auto column = llvm::find_if(llvm::reverse(parallel), [&](int64_t loop) {
    return !sizes[loop].is(1) && roles[loop] != M && lhs.strides[loop].is(0);
  });
  if (column == parallel.rend() || !llvm::is_contained(roles, M) ||
      !costs.tilesMatmul(
          sizes[*column].estimate(),
          product(ArrayRef(sizes).drop_front(store.parallelCount)).estimate()))
    return false;
  roles[*column] = N;
  llvm::stable_sort(parallel, [&](int64_t first, int64_t second) {
    return roles[first] < roles[second];
  });
  sortByStride(MutableArrayRef(store.order).drop_front(store.parallelCount),
               lhs.strides);
  return true;
}

/// A depthwise convolution's vectors run along its channels, so its filters are
/// stored that way too.
const Expr *Materializer::alignFilter(const LazyTensor &terms,
                                      unsigned parallelCount) {
  auto factors = matchProduct(terms.value);
  if (!factors)
    return terms.value;
  const auto &[image, filter] = *factors;
  Sizes shape = terms.sizes;
  for (auto [size, stride] : llvm::zip(shape, filter.strides))
    size = stride.is(0) ? 1 : size;
  unsigned lanes = 0;
  while (lanes < parallelCount &&
         (shape[lanes].is(1) || !image.strides[lanes].is(1)))
    ++lanes;
  if (lanes == parallelCount || filter.strides[lanes].is(1) ||
      filter == image ||
      product(terms.sizes).estimate() <
          kMinFilterUses * product(shape).estimate())
    return terms.value;
  SmallVector<int64_t> order = getIdentityOrder(shape.size());
  std::rotate(order.begin() + lanes, order.begin() + lanes + 1, order.end());
  Access aligned = materializeDense({shape, pool.load(filter)},
                                    "the filter is read many times, and faster "
                                    "with its channels innermost",
                                    order)
                       .value->access;
  for (auto [size, stride] : llvm::zip(shape, aligned.strides))
    stride = size.is(1) ? 0 : stride;
  return pool.mapAccesses(terms.value, [&](Access &access) {
    access = access == filter ? aligned : access;
  });
}

Exprs Materializer::reduce(Store store, kernel::Contraction kind) {
  store.order = getIdentityOrder(store.sizes.size());
  if (orderAsContraction(store, *device.costs)) {
    store.contraction = kind;
    return storeInNewBuffers(store);
  }
  unsigned parallelCount = store.parallelCount;
  const Expr *&first = store.values.front();
  Sizes strides = getLeadingStrides(first, store.sizes.size());
  sortByStride(MutableArrayRef(store.order).take_front(parallelCount), strides);
  sortByStride(MutableArrayRef(store.order).drop_front(parallelCount), strides);
  if (device.costs->wantsChannelsLastFilters())
    first = alignFilter({store.sizes, first}, parallelCount);
  return storeInNewBuffers(store);
}

} // namespace tenon::fusion
