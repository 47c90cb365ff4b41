#include "tenon/Support/Index.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <numeric>

using namespace mlir;

namespace tenon {

/// Only small factors matter, and they cannot overflow.
static constexpr int64_t kMaxFactor = int64_t(1) << 20;

static int64_t limitFactor(int64_t factor) {
  return factor > 0 && factor <= kMaxFactor
             ? factor
             : int64_t(std::gcd(uint64_t(factor), uint64_t(kMaxFactor)));
}

Index::Index(ImplicitLocOpBuilder &builder, OpFoldResult source) {
  if (std::optional<int64_t> known = getConstantIntValue(source)) {
    constant = *known;
    return;
  }
  this->builder = &builder;
  value = cast<Value>(source);
  constant = 1;
  if (auto scaled = value.getDefiningOp<arith::MulIOp>())
    constant = limitFactor(getConstantIntValue(scaled.getRhs()).value_or(1));
}

Value Index::get(ImplicitLocOpBuilder &b) const {
  return value ? value : arith::ConstantIndexOp::create(b, constant);
}

OpFoldResult Index::fold(Builder &b) const {
  return value ? OpFoldResult(value) : b.getIndexAttr(constant);
}

template <typename Op>
Index Index::emit(Index lhs, Index rhs, int64_t factor) {
  ImplicitLocOpBuilder &b = *(lhs.builder ? lhs.builder : rhs.builder);
  Value left = lhs.get(b), right = rhs.get(b);
  Index result(b, b.createOrFold<Op>(left, right));
  if (result.value)
    result.constant = factor;
  return result;
}

static int64_t commonFactor(int64_t lhs, int64_t rhs) {
  if (lhs == 0 || rhs == 0)
    return limitFactor(lhs | rhs);
  return std::gcd(limitFactor(lhs), limitFactor(rhs));
}

Index operator+(Index lhs, Index rhs) {
  if (!lhs.value && !rhs.value)
    return int64_t(uint64_t(lhs.constant) + uint64_t(rhs.constant));
  if (lhs.is(0) || rhs.is(0))
    return lhs.is(0) ? rhs : lhs;
  return Index::emit<arith::AddIOp>(lhs, rhs,
                                    commonFactor(lhs.constant, rhs.constant));
}

Index operator-(Index lhs, Index rhs) {
  if (!rhs.value)
    return lhs + rhs * -1;
  return Index::emit<arith::SubIOp>(lhs, rhs,
                                    commonFactor(lhs.constant, rhs.constant));
}

Index operator*(Index lhs, Index rhs) {
  if (!lhs.value && !rhs.value)
    return int64_t(uint64_t(lhs.constant) * uint64_t(rhs.constant));
  if (!lhs.value)
    std::swap(lhs, rhs);
  if (rhs.is(0) || rhs.is(1))
    return rhs.is(0) ? rhs : lhs;
  return Index::emit<arith::MulIOp>(
      lhs, rhs, limitFactor(lhs.constant * limitFactor(rhs.constant)));
}

Index operator/(Index lhs, Index rhs) {
  if (!lhs.value && !rhs.value)
    return lhs.constant / rhs.constant;
  if (lhs.is(0) || rhs.is(1))
    return lhs;
  return Index::emit<arith::DivUIOp>(lhs, rhs, 1);
}

Index operator%(Index lhs, Index rhs) {
  if (!lhs.value && !rhs.value)
    return lhs.constant % rhs.constant;
  if (!rhs.value && lhs.isMultipleOf(rhs.constant))
    return 0;
  return Index::emit<arith::RemUIOp>(lhs, rhs, 1);
}

Index min(Index lhs, Index rhs) {
  if (!lhs.value && !rhs.value)
    return std::min(lhs.constant, rhs.constant);
  return Index::emit<arith::MinSIOp>(lhs, rhs,
                                     commonFactor(lhs.constant, rhs.constant));
}

Index max(Index lhs, Index rhs) {
  if (!lhs.value && !rhs.value)
    return std::max(lhs.constant, rhs.constant);
  return Index::emit<arith::MaxSIOp>(lhs, rhs,
                                     commonFactor(lhs.constant, rhs.constant));
}

Index ceilDiv(Index lhs, Index rhs) { return (lhs + (rhs - 1)) / rhs; }

Index roundUp(Index value, Index multiple) {
  return ceilDiv(value, multiple) * multiple;
}

Index product(ArrayRef<Index> factors) {
  return llvm::accumulate(factors, Index(1), std::multiplies<>());
}

Value compare(ImplicitLocOpBuilder &b, arith::CmpIPredicate predicate,
              Index lhs, Index rhs) {
  Value left = lhs.get(b), right = rhs.get(b);
  return b.createOrFold<arith::CmpIOp>(predicate, left, right);
}

Index select(ImplicitLocOpBuilder &b, Value condition, Index lhs, Index rhs) {
  Value left = lhs.get(b), right = rhs.get(b);
  return {b, b.createOrFold<arith::SelectOp>(condition, left, right)};
}

Indices toIndices(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> values) {
  return llvm::map_to_vector<4>(
      values, [&](OpFoldResult value) { return Index(b, value); });
}

SmallVector<OpFoldResult> foldAll(Builder &b, ArrayRef<Index> indices) {
  return llvm::map_to_vector(indices,
                             [&](Index index) { return index.fold(b); });
}

SmallVector<Value> getAll(ImplicitLocOpBuilder &b, ArrayRef<Index> indices) {
  return llvm::map_to_vector(indices,
                             [&](Index index) { return index.get(b); });
}

Index linearize(ArrayRef<Index> indices, ArrayRef<Index> sizes) {
  Index position;
  for (auto [index, size] : llvm::zip_equal(indices, sizes))
    position = position * size + index;
  return position;
}

Indices delinearize(Index position, ArrayRef<Index> sizes) {
  Indices indices(sizes.size());
  for (size_t dim = sizes.size(); dim-- > 0;) {
    // With a size of 0 there is no position, but the code must not trap.
    Index size = max(sizes[dim], 1);
    indices[dim] = dim == 0 ? position : position % size;
    if (dim != 0)
      position = position / size;
  }
  return indices;
}

} // namespace tenon
