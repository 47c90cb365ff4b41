// When a loop nest may run inside the kernel that produces its inputs. This one
// rule gives epilogues, row kernels such as softmax, and tiled attention.

#include "Nest.h"

#include "tenon/Codegen/Kernel.h"

using namespace mlir;

namespace tenon::fusion {

/// Bounds the code of one kernel, and so the time to compile it.
static constexpr size_t kMaxNests = 24;
/// Fewer iterations than this do not keep the threads busy.
static constexpr double kMinSharedIterations = 4;
static constexpr double kMinSharedIterationsOnGpu = 128;
/// Work that is not worth more than one thread, or one block of a GPU.
static constexpr double kSmallWork = 16384;

namespace {
/// A load by the new nest from a buffer that the kernel writes.
struct Dependence {
  const Expr *load;
  const Nest *writer;
};
} // namespace

static SmallVector<Dependence> getDependences(const Kernel &kernel,
                                              const Nest &nest) {
  SmallVector<Dependence> dependences;
  for (const Expr *load : getLoads(nest.value))
    for (const Nest &writer : kernel.nests)
      if (writer.output.buffer == load->access.buffer)
        dependences.push_back({load, &writer});
  return dependences;
}

/// The loop of `writer` that steps through its buffer by `stride`.
static std::optional<unsigned> findLoop(const Nest &writer,
                                        const Size &stride) {
  ArrayRef<Size> strides =
      ArrayRef(writer.output.strides).take_front(writer.parallelCount);
  const Size *found = llvm::find(strides, stride);
  if (found == strides.end())
    return std::nullopt;
  return found - strides.begin();
}

/// Splits one loop where the reader and the writer of a buffer factor its size
/// differently, as across a reshape. False when there is none left to split.
static bool refine(ExprPool &pool, Kernel &kernel, Nest &nest) {
  for (auto [load, writer] : getDependences(kernel, nest)) {
    for (auto [loop, stride] : llvm::enumerate(load->access.strides)) {
      std::optional<unsigned> written = findLoop(*writer, stride);
      if (!written || writer->sizes[*written] == nest.sizes[loop])
        continue;
      Size own = nest.sizes[loop], theirs = writer->sizes[*written];
      if (own.divide(theirs)) {
        nest.split(pool, loop, theirs);
        return true;
      }
      if (!theirs.divide(own))
        continue;
      bool isShared = *written < kernel.sharedCount;
      for (Nest &member : kernel.nests)
        if (isShared || &member == writer)
          member.split(pool, *written, own);
      kernel.sharedCount += isShared;
      return true;
    }
  }
  return false;
}

/// For each shared loop of `kernel`, the parallel loop of `nest` that keeps
/// pace with it in every dependence, or -1. Fails unless the nest reads each
/// buffer whole, through the loops that wrote it.
static FailureOr<SmallVector<int64_t>> matchLoops(const Kernel &kernel,
                                                  const Nest &nest) {
  SmallVector<int64_t> partners;
  for (auto [load, writer] : getDependences(kernel, nest)) {
    if (!load->isView() || !load->access.buffer->isTemporary ||
        load->access.offset != writer->output.offset)
      return failure();
    SmallVector<int64_t> readers(writer->parallelCount, -1);
    for (auto [loop, stride] : llvm::enumerate(load->access.strides)) {
      if (stride.is(0))
        continue;
      std::optional<unsigned> written = findLoop(*writer, stride);
      if (!written || readers[*written] != -1 ||
          writer->sizes[*written] != nest.sizes[loop])
        return failure();
      readers[*written] = int64_t(loop);
    }
    if (llvm::is_contained(readers, -1))
      return failure();
    if (partners.empty())
      partners = readers;
    partners.truncate(kernel.sharedCount);
    for (auto [partner, reader] : llvm::zip(partners, readers))
      if (partner != reader || reader >= nest.parallelCount)
        partner = -1;
  }
  return partners;
}

static double getWork(const Nest &nest) {
  return product(nest.sizes).estimate();
}

/// Whether a product's result outweighs its operands, as attention's scores do,
/// so that it had better never be whole in memory.
static bool hasLargeResult(const Nest &product) {
  ArrayRef<Size> sizes = product.getParallelSizes();
  unsigned rowLoops = getRowLoopCount(
      ArrayRef(product.getFactor(1).strides).take_front(sizes.size()));
  double rows =
      fusion::product(sizes.drop_back().take_back(rowLoops)).estimate();
  double columns = sizes.back().estimate();
  double depth = getWork(product) / fusion::product(sizes).estimate();
  return rowLoops + 1 < sizes.size() ||
         rows * columns > depth * (rows + columns);
}

/// A kernel that starts with a product keeps the tiles that suit the product.
static bool suitsProduct(const Kernel &kernel, const Nest &nest,
                         ArrayRef<int64_t> partners) {
  const Nest &product = kernel.nests.front();
  size_t rowLoops = product.parallelCount - 1;
  if (llvm::is_contained(partners.take_front(rowLoops), -1))
    return false;
  if (kernel.sharedCount > rowLoops) {
    if (partners.back() != -1)
      return nest.sizes.size() == kernel.sharedCount;
    return !kernel.isOnGpu && nest.reducer && !nest.isContraction &&
           hasLargeResult(product);
  }
  return !nest.isContraction ||
         (nest.parallelCount == rowLoops + 1 &&
          llvm::equal(partners, llvm::seq<int64_t>(int64_t(rowLoops))));
}

static bool suitsLoops(const Kernel &kernel, const Nest &nest,
                       ArrayRef<int64_t> partners) {
  if (nest.isContraction)
    return false;
  Size shared = 1;
  SmallVector<int64_t> kept;
  for (auto [size, partner] : llvm::zip(kernel.getSharedSizes(), partners)) {
    if (partner == -1)
      continue;
    shared = shared * size;
    kept.push_back(partner);
  }
  double work = 0;
  bool isStatic = product(nest.sizes).isStatic();
  for (const Nest &member : kernel.nests) {
    work = std::max(work, getWork(member));
    isStatic = isStatic && product(member.sizes).isStatic();
  }
  if (isStatic && std::max(work, getWork(nest)) <= kSmallWork)
    return true;
  if (shared.estimate() < kMinSharedIterations)
    return false;
  if (kernel.isOnGpu && shared.estimate() < kMinSharedIterationsOnGpu &&
      std::max(work, getWork(nest)) > kSmallWork * shared.estimate())
    return false;
  // A small producer must not turn a large nest's loops inside out.
  return getWork(nest) <= 4 * work ||
         llvm::equal(kept, llvm::seq<int64_t>(int64_t(kept.size())));
}

/// `front`, and then the other loops of `nest` in their order.
static void moveToFront(ExprPool &pool, Nest &nest, ArrayRef<int64_t> front) {
  SmallVector<int64_t> order(front);
  for (int64_t loop : llvm::seq<int64_t>(int64_t(nest.sizes.size())))
    if (!llvm::is_contained(front, loop))
      order.push_back(loop);
  nest.reorder(pool, order);
}

bool tryJoin(ExprPool &pool, Kernel &kernel, Nest nest) {
  if (kernel.nests.empty() || kernel.nests.size() >= kMaxNests)
    return false;
  Kernel joined = kernel;
  Nest original = nest;
  while (refine(pool, joined, nest)) {
  }
  // A product's column stays one loop, so that its vectors stay full.
  auto splitsColumn = [](const Nest &before, const Nest &after) {
    return before.isContraction &&
           before.getParallelSizes().back() != after.getParallelSizes().back();
  };
  if (splitsColumn(original, nest) ||
      !llvm::equal(kernel.nests, joined.nests, std::not_fn(splitsColumn)))
    return false;

  FailureOr<SmallVector<int64_t>> partners = matchLoops(joined, nest);
  auto suits = joined.nests.front().isContraction ? suitsProduct : suitsLoops;
  if (failed(partners) || !suits(joined, nest, *partners))
    return false;

  SmallVector<int64_t> theirs, own;
  for (auto [loop, partner] : llvm::enumerate(*partners)) {
    if (partner == -1)
      continue;
    theirs.push_back(int64_t(loop));
    own.push_back(partner);
  }
  if (theirs.size() != joined.sharedCount)
    for (Nest &member : joined.nests)
      moveToFront(pool, member, theirs);
  moveToFront(pool, nest, own);
  joined.sharedCount = own.size();
  joined.nests.push_back(std::move(nest));
  kernel = std::move(joined);
  return true;
}

} // namespace tenon::fusion
