#include "Nest.h"

using namespace mlir;

namespace tenon::fusion {

Nest Nest::read(SizeTable &table, kernel::StageOp op) {
  auto readView = [&](Value buffer, auto view) {
    return Access{buffer, table.get(view.getOffset()),
                  table.get(view.getStrides())};
  };
  auto readIndex = [&](Value index) {
    return readView({}, index.getDefiningOp<kernel::IndexOp>());
  };
  Nest nest{.sizes = table.get(op.getSizes()),
            .parallelCount = op.getParallelCount(),
            .indices = llvm::map_to_vector<0>(op.getIndices(), readIndex),
            .contraction = op.getContraction(),
            .isScan = op.getScan(),
            .op = op};
  for (kernel::ViewOp input : op.getInputViews())
    nest.inputs.push_back(readView(input.getBuffer(), input));
  for (kernel::ViewOp output : op.getOutputViews())
    nest.outputs.push_back(readView(output.getBuffer(), output));
  if (op.getCausal())
    nest.causal = readIndex(op.getCausal());
  return nest;
}

bool Nest::fillsBuffer(const Access &output, SizeTable &table) const {
  auto buffer = output.buffer.getDefiningOp<kernel::BufferOp>();
  return buffer && table.get(buffer.getCount()) == product(getParallelSizes());
}

SmallVector<Access *> Nest::getAccesses() {
  SmallVector<Access *> accesses;
  for (Access &access : llvm::concat<Access>(outputs, inputs, indices))
    accesses.push_back(&access);
  if (causal)
    accesses.push_back(&*causal);
  return accesses;
}

void Nest::reorder(ArrayRef<int64_t> order) {
  auto pick = [&](Sizes &list) {
    list =
        llvm::map_to_vector<4>(order, [&](int64_t loop) { return list[loop]; });
  };
  for (Access *access : getAccesses())
    pick(access->strides);
  pick(sizes);
  parallelCount =
      llvm::count_if(order, [&](int64_t loop) { return loop < parallelCount; });
}

void Nest::split(unsigned loop, const Size &inner) {
  for (Access *access : getAccesses())
    access->strides.insert(access->strides.begin() + loop,
                           access->strides[loop] * inner);
  sizes[loop] = sizes[loop].divide(inner).value_or(0);
  sizes.insert(sizes.begin() + loop + 1, inner);
  parallelCount += loop < parallelCount;
}

void Nest::simplify() {
  SmallVector<Access *> accesses = getAccesses();
  SmallVector<int64_t> kept;
  for (int64_t loop = 0; loop < int64_t(sizes.size()); ++loop) {
    if (sizes[loop].is(1))
      continue;
    if (!kept.empty() &&
        (kept.back() < parallelCount) == (loop < parallelCount) &&
        llvm::all_of(accesses, [&](const Access *access) {
          return access->strides[kept.back()] ==
                 access->strides[loop] * sizes[loop];
        }))
      sizes[loop] = sizes[loop] * sizes[kept.pop_back_val()];
    kept.push_back(loop);
  }
  // A reduction keeps a loop, to combine its one element with the identity.
  if (isReduction() && (kept.empty() || kept.back() < parallelCount))
    kept.push_back(int64_t(sizes.size()) - 1);
  reorder(kept);
}

SmallVector<int64_t> getIdentityOrder(size_t rank) {
  return llvm::to_vector(llvm::seq(int64_t(rank)));
}

void sortByStride(MutableArrayRef<int64_t> loops, ArrayRef<Size> strides) {
  auto moves = [&](int64_t loop) { return !strides[loop].is(0); };
  auto sorted = llvm::filter_to_vector(loops, moves);
  llvm::stable_sort(sorted, [&](int64_t lhs, int64_t rhs) {
    return strides[lhs].estimate() > strides[rhs].estimate();
  });
  llvm::copy(sorted, llvm::make_filter_range(loops, moves).begin());
}

Sizes getLeadingStrides(ArrayRef<Access> views, unsigned rank) {
  Sizes leading(rank);
  for (const Access &view : views)
    if (llvm::count(view.strides, Size(0)) < llvm::count(leading, Size(0)))
      leading = view.strides;
  return leading;
}

} // namespace tenon::fusion
