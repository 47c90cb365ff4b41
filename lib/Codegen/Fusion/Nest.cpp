#include "Nest.h"

using namespace mlir;

namespace tenon::fusion {

const Access &Nest::getFactor(unsigned side) const {
  return getLoads(value->operands[side]).front()->access;
}

void Nest::updateAccesses(ExprPool &pool, function_ref<void(Access &)> update) {
  value = pool.mapAccesses(value, update);
  update(output);
}

void Nest::reorder(ExprPool &pool, ArrayRef<int64_t> order) {
  auto pick = [&](Sizes &list) {
    list =
        llvm::map_to_vector<4>(order, [&](int64_t loop) { return list[loop]; });
  };
  updateAccesses(pool, [&](Access &access) { pick(access.strides); });
  pick(sizes);
  parallelCount =
      llvm::count_if(order, [&](int64_t loop) { return loop < parallelCount; });
}

void Nest::split(ExprPool &pool, unsigned loop, const Size &inner) {
  updateAccesses(pool, [&](Access &access) {
    access.strides.insert(access.strides.begin() + loop,
                          access.strides[loop] * inner);
  });
  sizes[loop] = sizes[loop].divide(inner).value_or(0);
  sizes.insert(sizes.begin() + loop + 1, inner);
  parallelCount += loop < parallelCount;
}

void Nest::simplify(ExprPool &pool) {
  SmallVector<const Access *> accesses{&output};
  for (const Expr *part : flatten(value))
    if (part->hasAccess())
      accesses.push_back(&part->access);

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
  if (reducer && (kept.empty() || kept.back() < parallelCount))
    kept.push_back(int64_t(sizes.size()) - 1);
  reorder(pool, kept);
}

void sortByStride(MutableArrayRef<int64_t> loops, ArrayRef<Size> strides) {
  auto moves = [&](int64_t loop) { return !strides[loop].is(0); };
  auto sorted = llvm::filter_to_vector(loops, moves);
  llvm::stable_sort(sorted, [&](int64_t lhs, int64_t rhs) {
    return strides[lhs].estimate() > strides[rhs].estimate();
  });
  llvm::copy(sorted, llvm::make_filter_range(loops, moves).begin());
}

Sizes getLeadingStrides(const Expr *value, unsigned rank) {
  Sizes leading(rank);
  for (const Expr *load : getLoads(value))
    if (load->isView() && llvm::count(load->access.strides, Size(0)) <
                              llvm::count(leading, Size(0)))
      leading = load->access.strides;
  return leading;
}

} // namespace tenon::fusion
