#include "Size.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "tenon/Codegen/Stage.h"

using namespace mlir;

namespace tenon::fusion {

/// A longer product is a symbol of its own, so that none grows without bound.
static constexpr size_t kMaxSymbols = 16;

Size Size::ofSymbol(unsigned symbol) {
  Size size(1);
  size.symbols.push_back(symbol);
  return size;
}

double Size::estimate() const {
  return std::abs(double(factor)) * std::pow(kTypicalSize, symbols.size());
}

Size operator*(const Size &lhs, const Size &rhs) {
  Size result(int64_t(uint64_t(lhs.factor) * uint64_t(rhs.factor)));
  if (result.factor != 0)
    std::ranges::merge(lhs.symbols, rhs.symbols,
                       std::back_inserter(result.symbols));
  return result;
}

std::optional<Size> Size::divide(const Size &divisor) const {
  if (divisor.factor <= 0 || factor % divisor.factor != 0 ||
      !std::ranges::includes(symbols, divisor.symbols))
    return std::nullopt;
  Size result(factor / divisor.factor);
  std::ranges::set_difference(symbols, divisor.symbols,
                              std::back_inserter(result.symbols));
  return result;
}

Size product(ArrayRef<Size> sizes) {
  return llvm::accumulate(sizes, Size(1), std::multiplies<>());
}

Sizes getDenseStrides(ArrayRef<Size> sizes, ArrayRef<int64_t> order) {
  Sizes strides(sizes.size());
  Size stride = 1;
  for (size_t position = sizes.size(); position-- > 0;) {
    size_t dim = order.empty() ? position : order[position];
    strides[dim] = stride;
    stride = stride * sizes[dim];
  }
  return strides;
}

std::optional<Sizes> reshapeStrides(ArrayRef<Size> sizes,
                                    ArrayRef<Size> strides,
                                    ArrayRef<Size> newSizes) {
  // The runs of evenly spaced elements, outermost first.
  struct Run {
    Size count, stride;
  };
  SmallVector<Run, 4> runs;
  for (auto [size, stride] : llvm::zip_equal(sizes, strides)) {
    if (size.is(1))
      continue;
    if (!runs.empty() && runs.back().stride == stride * size)
      runs.back() = {runs.back().count * size, stride};
    else
      runs.push_back({size, stride});
  }

  Sizes result(newSizes.size());
  for (auto [size, stride] :
       llvm::zip(llvm::reverse(newSizes), llvm::reverse(result))) {
    if (size.is(1) || runs.empty())
      continue;
    Run &run = runs.back();
    stride = run.stride;
    run.stride = run.stride * size;
    // The element counts are equal, so the last run takes whatever is left.
    if (runs.size() == 1)
      continue;
    std::optional<Size> rest = run.count.divide(size);
    if (!rest)
      return std::nullopt;
    run.count = *rest;
    if (rest->is(1))
      runs.pop_back();
  }
  return runs.size() <= 1 ? std::optional(result) : std::nullopt;
}

Size SizeTable::resolve(const Size &size) const {
  Size result(size.factor);
  for (unsigned symbol : size.symbols) {
    auto alias = aliases.find(symbol);
    result = result * (alias == aliases.end() ? Size::ofSymbol(symbol)
                                              : resolve(alias->second));
  }
  return result;
}

Size SizeTable::get(OpFoldResult source) {
  if (std::optional<int64_t> constant = getConstantIntValue(source))
    return *constant;
  auto value = cast<Value>(source);
  if (auto found = known.find(value); found != known.end())
    return resolve(found->second);

  std::optional<Size> size;
  if (auto scaled = value.getDefiningOp<arith::MulIOp>()) {
    Size lhs = get(scaled.getLhs());
    size = lhs * get(scaled.getRhs());
  } else if (auto quotient = value.getDefiningOp<arith::DivUIOp>()) {
    if (std::optional<int64_t> divisor = getConstantIntValue(quotient.getRhs()))
      size = get(quotient.getLhs()).divide(*divisor);
  }
  // A multiplication inside a kernel is not remembered, since it is erased when
  // the kernel is rebuilt.
  if (!size ||
      (size->symbols.size() > kMaxSymbols &&
       !isa<kernel::RegionOp>(value.getParentBlock()->getParentOp()))) {
    size = Size::ofSymbol(symbols.size());
    symbols.push_back({value});
  }
  return known[value] = *size;
}

Sizes SizeTable::get(ArrayRef<OpFoldResult> values) {
  return llvm::map_to_vector<4>(values,
                                [&](OpFoldResult value) { return get(value); });
}

void SizeTable::assumeEqual(Value lhs, Value rhs) {
  auto define = [&](const Size &symbol, const Size &meaning) {
    return symbol.factor == 1 && symbol.symbols.size() == 1 &&
           meaning.factor > 0 &&
           !llvm::is_contained(meaning.symbols, symbol.symbols.front()) &&
           aliases.try_emplace(symbol.symbols.front(), meaning).second;
  };
  Size first = get(lhs), second = get(rhs);
  if (!define(second, first))
    define(first, second);
}

Size SizeTable::intern(const Formula &formula) {
  auto [entry, isNew] = formulas.try_emplace(formula, symbols.size());
  if (isNew)
    symbols.push_back({{}, &entry->first});
  return Size::ofSymbol(entry->second);
}

Size SizeTable::add(const Size &lhs, const Size &rhs) {
  if (lhs.is(0) || rhs.is(0))
    return lhs.is(0) ? rhs : lhs;
  if (lhs.symbols != rhs.symbols)
    return intern({Operator::Add, std::min(lhs, rhs), std::max(lhs, rhs)});
  Size common = lhs;
  common.factor = 1;
  return common * int64_t(uint64_t(lhs.factor) + uint64_t(rhs.factor));
}

Size SizeTable::divide(const Size &lhs, int64_t rhs) {
  if (lhs.isStatic())
    return lhs.factor / rhs;
  std::optional<Size> exact = lhs.divide(rhs);
  return exact ? *exact : intern({Operator::Divide, lhs, rhs});
}

Value SizeTable::materialize(ImplicitLocOpBuilder &b, unsigned symbol) {
  if (!symbols[symbol].value) {
    const auto &[kind, first, second] = *symbols[symbol].formula;
    Index lhs = materialize(b, first), rhs = materialize(b, second);
    symbols[symbol].value =
        (kind == Operator::Add ? lhs + rhs : lhs / rhs).get(b);
  }
  return symbols[symbol].value;
}

Index SizeTable::materialize(ImplicitLocOpBuilder &b, const Size &size) {
  Index result = 1;
  for (unsigned symbol : size.symbols)
    result = result * Index(b, materialize(b, symbol));
  return result * size.factor;
}

} // namespace tenon::fusion
