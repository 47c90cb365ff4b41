// The element of a tensor that is not in memory, as a formula over those that
// are. Fusion is substitution in these formulas.

#ifndef TENON_LIB_CODEGEN_FUSION_EXPR_H
#define TENON_LIB_CODEGEN_FUSION_EXPR_H

#include "../Nest.h"

#include "llvm/ADT/FoldingSet.h"

#include <deque>

namespace tenon::fusion {

/// Equal expressions are one object.
struct Expr : llvm::FoldingSetNode {
  enum class Kind : uint8_t {
    /// The element at `access`, shifted by operand 0 if there is one.
    Load,
    /// `access` as an index.
    Position,
    /// A value from outside the kernel.
    Scalar,
    /// An op on the operands.
    Compute,
    /// Operand 0, once the `tenon.check` of the other operands has passed.
    Checked,
  };

  Kind kind;
  mlir::Type type;
  llvm::SmallVector<const Expr *, 3> operands;
  Access access;
  mlir::Value scalar;
  std::optional<mlir::OperationName> name;
  mlir::DictionaryAttr attributes;
  /// The location of the first op that made this expression. Equality ignores
  /// it.
  mlir::LocationAttr origin;

  bool hasAccess() const {
    return kind == Kind::Load || kind == Kind::Position;
  }
  bool isView() const { return kind == Kind::Load && operands.empty(); }
  /// Whether it converts an 8-bit integer to a wider type.
  bool widensByte() const {
    return name && kernel::widensInteger(*name) &&
           operands[0]->type.isInteger(8);
  }
  template <typename Op>
  bool is() const {
    return name && name->getTypeID() == mlir::TypeID::get<Op>();
  }
  // NOLINTNEXTLINE(readability-identifier-naming): FoldingSet's name for it.
  void Profile(llvm::FoldingSetNodeID &id) const;
};

/// Every part of `root`, operands first.
llvm::SmallVector<const Expr *> flatten(const Expr *root);
/// The loads among the parts of `root`.
llvm::SmallVector<const Expr *> getLoads(const Expr *root);
/// The strides of the view that says most about the layout of `root`.
Sizes getLeadingStrides(const Expr *root, unsigned rank);

using Exprs = llvm::SmallVector<const Expr *, 4>;

/// A tensor as a formula. It is in memory if that is a view.
struct LazyTensor {
  Sizes sizes;
  const Expr *value = nullptr;
  /// The `causal` index of the stage that stores this tensor.
  std::optional<Access> causal;

  unsigned getRank() const { return sizes.size(); }
};

class ExprPool {
public:
  explicit ExprPool(mlir::MLIRContext *context, SizeTable &sizes)
      : builder(context), sizes(sizes) {}

  /// The origin of the expressions that follow.
  void setOrigin(mlir::Location loc) { origin = loc; }

  const Expr *load(Access access, const Expr *shift = nullptr);
  const Expr *position(Access access);
  /// The index of one of `rank` dimensions, and an index that is the same at
  /// every point.
  const Expr *index(unsigned dim, unsigned rank);
  const Expr *offset(Size value, unsigned rank);
  const Expr *constant(mlir::TypedAttr value);
  const Expr *scalar(mlir::Value value, unsigned rank);
  /// Linear arithmetic on positions gives a position.
  const Expr *compute(mlir::OperationName name, mlir::DictionaryAttr attributes,
                      mlir::Type type, llvm::ArrayRef<const Expr *> operands);
  template <typename Op>
  const Expr *compute(mlir::Type type, llvm::ArrayRef<const Expr *> operands,
                      llvm::ArrayRef<mlir::NamedAttribute> attributes = {}) {
    return compute({Op::getOperationName(), builder.getContext()},
                   builder.getDictionaryAttr(attributes), type, operands);
  }
  const Expr *checked(const Expr *value, llvm::ArrayRef<const Expr *> operands,
                      mlir::DictionaryAttr check);
  const Expr *add(const Expr *lhs, const Expr *rhs);
  const Expr *multiply(const Expr *lhs, const Size &factor, unsigned rank);

  /// `root` with each load and position as `replace` gives it, whose argument
  /// has its operands replaced already.
  const Expr *rewrite(const Expr *root,
                      llvm::function_ref<const Expr *(const Expr &)> replace);
  const Expr *mapAccesses(const Expr *root,
                          llvm::function_ref<void(Access &)> update);
  /// `root` at `indices`, which are expressions over `rank` new dimensions.
  const Expr *evaluateAt(const Expr *root, llvm::ArrayRef<const Expr *> indices,
                         unsigned rank);

private:
  const Expr *intern(Expr expr);

  mlir::Builder builder;
  mlir::LocationAttr origin;
  SizeTable &sizes;
  std::deque<Expr> storage;
  llvm::FoldingSet<Expr> unique;
};

} // namespace tenon::fusion

#endif // TENON_LIB_CODEGEN_FUSION_EXPR_H
