// When a stage may run inside the kernel that produces its inputs. This one
// rule gives epilogues, row kernels such as softmax, and tiled attention.

#include "JoinRule.h"

#include "tenon/Codegen/Stage.h"

using namespace mlir;

namespace tenon::fusion {

/// Bounds the code of one kernel, and so the time to compile it.
static constexpr size_t kMaxStages = 24;
/// Work that is not worth more than one thread, or one block of a GPU.
static constexpr double kSmallWork = 16384;

namespace {
/// A read by the new stage from a buffer that the kernel writes.
struct Dependence {
  const Access *read, *write;
  const Nest *writer;
};
} // namespace

static SmallVector<Dependence> getDependences(const StageGroup &group,
                                              const Nest &nest) {
  SmallVector<Dependence> dependences;
  for (const Access &input : nest.inputs)
    for (const Nest &writer : group.nests)
      for (const Access &output : writer.outputs)
        if (output.buffer == input.buffer)
          dependences.push_back({&input, &output, &writer});
  return dependences;
}

/// The loop of `writer` that steps through `output` by `stride`.
static std::optional<unsigned>
findLoop(const Nest &writer, const Access &output, const Size &stride) {
  ArrayRef<Size> strides =
      ArrayRef(output.strides).take_front(writer.parallelCount);
  const Size *found = llvm::find(strides, stride);
  if (found == strides.end())
    return std::nullopt;
  return found - strides.begin();
}

/// Splits one loop where the reader and the writer of a buffer factor its size
/// differently, as across a reshape. False when there is none left to split.
static bool refine(StageGroup &group, Nest &nest) {
  for (auto [read, write, writer] : getDependences(group, nest)) {
    for (auto [loop, stride] : llvm::enumerate(read->strides)) {
      std::optional<unsigned> written = findLoop(*writer, *write, stride);
      if (!written || writer->sizes[*written] == nest.sizes[loop])
        continue;
      Size own = nest.sizes[loop], theirs = writer->sizes[*written];
      if (!theirs.is(1) && own.divide(theirs)) {
        nest.split(loop, theirs);
        return true;
      }
      if (own.is(1) || !theirs.divide(own))
        continue;
      bool isShared = *written < group.sharedCount;
      for (Nest &member : group.nests)
        if (isShared || &member == writer)
          member.split(*written, own);
      group.sharedCount += isShared;
      return true;
    }
  }
  return false;
}

/// For each shared loop of `group`, the parallel loop of `nest` that keeps pace
/// with it in every dependence, or -1. Fails unless the nest reads each buffer
/// whole, through the loops that wrote it.
static FailureOr<SmallVector<int64_t>> matchLoops(const StageGroup &group,
                                                  const Nest &nest) {
  SmallVector<int64_t> partners;
  for (auto [read, write, writer] : getDependences(group, nest)) {
    if (read->offset != write->offset)
      return failure();
    SmallVector<int64_t> readers(writer->parallelCount, -1);
    for (auto [loop, stride] : llvm::enumerate(read->strides)) {
      if (stride.is(0))
        continue;
      std::optional<unsigned> written = findLoop(*writer, *write, stride);
      if (!written || readers[*written] != -1 ||
          writer->sizes[*written] != nest.sizes[loop])
        return failure();
      readers[*written] = int64_t(loop);
    }
    if (llvm::is_contained(readers, -1))
      return failure();
    if (partners.empty())
      partners = readers;
    partners.truncate(group.sharedCount);
    for (auto [partner, reader] : llvm::zip(partners, readers))
      if (partner != reader || reader >= nest.parallelCount)
        partner = -1;
  }
  return partners;
}

static double getWork(const Nest &nest) {
  return product(nest.sizes).estimate();
}

/// Whether a matmul's result outweighs its operands, as attention's scores do,
/// so that it had better never be whole in memory.
static bool hasLargeResult(const Nest &matmul) {
  ArrayRef<Size> sizes = matmul.getParallelSizes();
  const Access &rhs =
      matmul.inputs[kernel::StageOp(matmul.op).getFactor(1).value_or(0)];
  unsigned rowLoops =
      getRowLoopCount(ArrayRef(rhs.strides).take_front(sizes.size()));
  double m = product(sizes.drop_back().take_back(rowLoops)).estimate();
  double n = sizes.back().estimate(),
         k = product(matmul.getReductionSizes()).estimate();
  bool hasBatch = rowLoops + 1 < sizes.size();
  return hasBatch || m * n > k * (m + n);
}

/// A kernel that starts with a matmul keeps the tiles that suit the matmul.
static Refusal checkAfterMatmul(const StageGroup &group, const Nest &nest,
                                ArrayRef<int64_t> partners,
                                const CostModel &costs) {
  const Nest &matmul = group.nests.front();
  size_t rowLoops = matmul.parallelCount - 1;
  if (llvm::is_contained(partners.take_front(rowLoops), -1))
    return "it needs several rows of a matmul's result at once";
  bool sharesColumns = group.sharedCount > rowLoops;
  if (sharesColumns && partners.back() != -1) {
    if (nest.sizes.size() != group.sharedCount)
      return "it has more loops than the matmul whose epilogue it would be";
  } else if (sharesColumns) {
    if (!costs.reducesMatmulRows() || !nest.isReduction() || nest.contraction ||
        !hasLargeResult(matmul))
      return "it needs whole rows of a matmul's result, which would cost the "
             "matmul its tiles";
  } else if (nest.contraction &&
             (nest.parallelCount != rowLoops + 1 ||
              !llvm::equal(partners, llvm::seq<int64_t>(int64_t(rowLoops))))) {
    return "it is a matmul with other rows than the one before it";
  }
  return std::nullopt;
}

static Refusal checkAfterLoops(const StageGroup &group, const Nest &nest,
                               ArrayRef<int64_t> partners,
                               const CostModel &costs) {
  if (nest.contraction)
    return "a matmul or a convolution reads its operands from memory";
  Size shared = 1;
  SmallVector<int64_t> kept;
  for (auto [size, partner] : llvm::zip(group.getSharedSizes(), partners)) {
    if (partner == -1)
      continue;
    shared = shared * size;
    kept.push_back(partner);
  }
  double work = 0;
  bool isStatic = product(nest.sizes).isStatic();
  for (const Nest &member : group.nests) {
    work = std::max(work, getWork(member));
    isStatic = isStatic && product(member.sizes).isStatic();
  }
  double largest = std::max(work, getWork(nest));
  if (isStatic && largest <= kSmallWork)
    return std::nullopt;
  if (!costs.keepsBusy(shared.estimate(), largest))
    return "the loops that the two could share have too few iterations for the "
           "threads";
  if (getWork(nest) > 4 * work &&
      !llvm::equal(kept, llvm::seq<int64_t>(int64_t(kept.size()))))
    return "its much smaller producer would reorder its loops";
  return std::nullopt;
}

/// `front`, and then the other loops of `nest` in their order.
static void moveToFront(Nest &nest, ArrayRef<int64_t> front) {
  SmallVector<int64_t> order(front);
  for (int64_t loop : llvm::seq<int64_t>(int64_t(nest.sizes.size())))
    if (!llvm::is_contained(front, loop))
      order.push_back(loop);
  nest.reorder(order);
}

Refusal tryJoin(StageGroup &group, Nest nest, const CostModel &costs) {
  if (group.nests.size() >= kMaxStages)
    return "its producer's kernel has as many stages as a kernel may";
  StageGroup joined = group;
  Nest original = nest;
  while (refine(joined, nest)) {
  }
  // N stays one loop, so that its vectors stay full.
  auto splitsColumns = [](const Nest &before, const Nest &after) {
    return before.contraction &&
           before.getParallelSizes().back() != after.getParallelSizes().back();
  };
  if (splitsColumns(original, nest) ||
      !llvm::equal(group.nests, joined.nests, std::not_fn(splitsColumns)))
    return "a reshape between the two would split a matmul's columns";

  FailureOr<SmallVector<int64_t>> partners = matchLoops(joined, nest);
  if (failed(partners))
    return "it reads a slice or a window of its producer's result";
  auto check =
      joined.nests.front().contraction ? checkAfterMatmul : checkAfterLoops;
  if (Refusal refusal = check(joined, nest, *partners, costs))
    return refusal;

  SmallVector<int64_t> theirs, own;
  for (auto [loop, partner] : llvm::enumerate(*partners)) {
    if (partner == -1)
      continue;
    theirs.push_back(int64_t(loop));
    own.push_back(partner);
  }
  if (theirs.size() != joined.sharedCount)
    for (Nest &member : joined.nests)
      moveToFront(member, theirs);
  moveToFront(nest, own);
  joined.sharedCount = own.size();
  joined.nests.push_back(std::move(nest));
  group = std::move(joined);
  return std::nullopt;
}

} // namespace tenon::fusion
