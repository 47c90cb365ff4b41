// Sizes and strides that fusion can compare and divide.

#ifndef TENON_LIB_CODEGEN_SIZE_H
#define TENON_LIB_CODEGEN_SIZE_H

#include "tenon/Support/Index.h"

#include <map>

namespace tenon::fusion {

/// A constant times a product of symbols.
class Size {
public:
  Size(int64_t factor = 0) : factor(factor) {}
  static Size ofSymbol(unsigned symbol);

  bool is(const Size &other) const { return *this == other; }
  bool isStatic() const { return symbols.empty(); }
  int64_t getFactor() const { return factor; }
  llvm::ArrayRef<unsigned> getSymbols() const { return symbols; }
  /// The magnitude, for heuristics.
  double estimate() const;

  /// The quotient, if the division is exact for all values of the symbols.
  std::optional<Size> divide(const Size &divisor) const;
  friend Size operator*(const Size &lhs, const Size &rhs);
  friend bool operator==(const Size &, const Size &) = default;
  friend bool operator<(const Size &lhs, const Size &rhs) {
    return std::tie(lhs.factor, lhs.symbols) <
           std::tie(rhs.factor, rhs.symbols);
  }

private:
  friend class SizeTable;
  int64_t factor;
  llvm::SmallVector<unsigned, 2> symbols;
};

using Sizes = llvm::SmallVector<Size, 4>;

Size product(llvm::ArrayRef<Size> sizes);
/// The strides of dense memory whose dimensions nest in `order`, outermost
/// first. An empty order is row-major.
Sizes getDenseStrides(llvm::ArrayRef<Size> sizes,
                      llvm::ArrayRef<int64_t> order = {});
/// The strides that walk the same elements with other sizes, if there are any.
std::optional<Sizes> reshapeStrides(llvm::ArrayRef<Size> sizes,
                                    llvm::ArrayRef<Size> strides,
                                    llvm::ArrayRef<Size> newSizes);

/// What the symbols of one block stand for. It remembers the values that it has
/// read, so none of them may be erased while it is in use.
class SizeTable {
public:
  Size get(mlir::OpFoldResult value);
  Sizes get(llvm::ArrayRef<mlir::OpFoldResult> values);
  /// From now on, takes one of two equal values for the other.
  void assumeEqual(mlir::Value lhs, mlir::Value rhs);

  Size add(const Size &lhs, const Size &rhs);
  /// Rounds down.
  Size divide(const Size &lhs, int64_t rhs);

  /// The value of a symbol, computed at `b` the first time that it is needed.
  mlir::Value materialize(mlir::ImplicitLocOpBuilder &b, unsigned symbol);
  Index materialize(mlir::ImplicitLocOpBuilder &b, const Size &size);

private:
  enum class Operator : uint8_t { Add, Divide };
  using Formula = std::tuple<Operator, Size, Size>;
  struct Symbol {
    mlir::Value value;
    const Formula *formula = nullptr;
  };

  Size intern(const Formula &formula);
  Size resolve(const Size &size) const;

  std::vector<Symbol> symbols;
  llvm::DenseMap<mlir::Value, Size> known;
  llvm::DenseMap<unsigned, Size> aliases;
  std::map<Formula, unsigned> formulas;
};

} // namespace tenon::fusion

#endif // TENON_LIB_CODEGEN_SIZE_H
