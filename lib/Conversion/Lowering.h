// What the lowerings of all op families build with.

#ifndef TENON_LIB_CONVERSION_LOWERING_H
#define TENON_LIB_CONVERSION_LOWERING_H

#include "LinalgBuilder.h"

#include "mlir/Transforms/DialectConversion.h"
#include "tenon/Dialect/TensorBuilder.h"

#include <map>

namespace tenon {

/// The type of a lowered tensor at the boundary of a function or a block.
mlir::RankedTensorType getLoweredType(mlir::RankedTensorType type);

/// The builder of one run of the conversion. It remembers each lowered tensor's
/// sizes, so that sizes with one origin are one value and need no check.
class Lowering : public LinalgBuilder {
public:
  Lowering(mlir::Location loc, bool hasF64, bool isDeterministic,
           bool saturates)
      : LinalgBuilder(loc, loc.getContext()), hasF64(hasF64),
        isDeterministic(isDeterministic), saturates(saturates) {}

  const bool hasF64, isDeterministic, saturates;

  /// Starts on `op`.
  void enter(mlir::Operation *op, mlir::ConversionPatternRewriter &rewriter);
  /// Ends with the op's results, checked against the types that it declares.
  llvm::LogicalResult replace(llvm::ArrayRef<Planes> results);
  llvm::LogicalResult replace(mlir::Value scalar);
  /// Ends by saying that the op has no lowering `what` it is given.
  llvm::LogicalResult refuse(const llvm::Twine &what);
  bool hasRefused() const { return refused; }

  Planes get(mlir::Value tensor);
  /// The planes of a tensor of the type that `getLoweredType` gives.
  Planes split(mlir::Value tensor, mlir::Type dtype);
  Planes split(mlir::Value tensor, mlir::Type dtype,
               llvm::ArrayRef<Index> sizes);
  /// The inverse of `split`.
  mlir::Value join(const Planes &tensor);
  /// The parts of a number.
  Parts getNumber(mlir::Value number);
  /// An op's list of static and dynamic integers.
  Indices getList(llvm::ArrayRef<int64_t> known, mlir::ValueRange dynamic);

  void require(mlir::Value condition, const llvm::Twine &cause,
               const CheckDetail &detail = {}) {
    emitCheck(*this, condition, cause, detail);
  }
  void requireEqual(Index lhs, Index rhs, const llvm::Twine &cause);
  void requireAtMost(Index lhs, Index rhs, const llvm::Twine &cause);
  /// Sizes that a user computed: none is negative.
  void requireValid(llvm::ArrayRef<Index> sizes);
  /// Their product is within the limit on elements.
  void requireCountable(llvm::ArrayRef<Index> sizes);

  /// The sizes that two shapes broadcast to, if they do. `read` checks that.
  Indices broadcast(llvm::ArrayRef<Index> lhs, llvm::ArrayRef<Index> rhs);
  /// Each part of `tensor`, broadcast to `sizes` and indexed by `indices`.
  Inputs read(const Planes &tensor, llvm::ArrayRef<Index> sizes,
              llvm::ArrayRef<mlir::AffineExpr> indices);
  /// The same, indexed by the first loops.
  Inputs read(const Planes &tensor, llvm::ArrayRef<Index> sizes);
  /// A number's stored parts. It raises if `dtype` cannot hold the number.
  Parts convertArgument(mlir::Value number, mlir::Type dtype);
  Planes cast(const Planes &tensor, mlir::Type dtype);
  Planes copy(const Planes &tensor, llvm::ArrayRef<Index> sizes);
  Planes reshape(const Planes &tensor, llvm::ArrayRef<Index> sizes);
  Planes permute(const Planes &tensor, llvm::ArrayRef<int64_t> dims);
  /// No amount is negative.
  Planes pad(const Planes &tensor, llvm::ArrayRef<Index> low,
             llvm::ArrayRef<Index> high, const Parts &stored);

private:
  /// Fails the pass at once if `condition` is certain not to hold.
  void requireOfSizes(mlir::Value condition, const llvm::Twine &cause,
                      llvm::StringRef format = {},
                      llvm::ArrayRef<Index> sizes = {}, bool equates = false);

  mlir::Operation *current = nullptr, *lastOld = nullptr;
  mlir::ConversionPatternRewriter *rewriter = nullptr;
  bool exactSizes = false;
  bool refused = false;
  llvm::DenseMap<mlir::Value, Planes> lowered;
  /// The tensor that each pair of planes was split from.
  llvm::DenseMap<std::pair<mlir::Value, mlir::Value>, mlir::Value> interleaved;
  llvm::DenseSet<std::tuple<mlir::Block *, void *, void *>> checkedEqual;
  /// For a block and some dynamic sizes: the greatest factor checked beside
  /// them.
  std::map<llvm::SmallVector<void *>, double> countedUpTo;
};

/// Collects lowerings, each a function of the builder and an op.
class LoweringSet {
public:
  LoweringSet(mlir::RewritePatternSet &patterns,
              const mlir::TypeConverter &converter, Lowering &lowering)
      : patterns(patterns), converter(converter), lowering(lowering) {}

  /// `Op` is an op or an op interface.
  template <typename Op>
  LoweringSet &add(llvm::LogicalResult (*lower)(Lowering &, Op)) {
    auto apply = [lower](Lowering &b, mlir::Operation *op) {
      return lower(b, mlir::cast<Op>(op));
    };
    if constexpr (std::is_same_v<Op, ElementwiseOp>)
      patterns.add<Pattern>(lowering, apply, converter, Pattern::InterfaceTag(),
                            Op::getInterfaceID(), 1, lowering.getContext());
    else
      patterns.add<Pattern>(lowering, apply, converter, Op::getOperationName(),
                            1, lowering.getContext());
    return *this;
  }

  /// For the ops that `accepts` picks, whatever their names.
  void addWhere(bool (*accepts)(mlir::Operation *),
                llvm::LogicalResult (*lower)(Lowering &, mlir::Operation *)) {
    auto apply = [=](Lowering &b, mlir::Operation *op) {
      return accepts(op) ? lower(b, op) : llvm::failure();
    };
    patterns.add<Pattern>(lowering, apply, converter, Pattern::AnyOpTag(), 2,
                          lowering.getContext());
  }

private:
  struct Pattern : mlir::ConversionPattern {
    using AnyOpTag = MatchAnyOpTypeTag;
    using InterfaceTag = MatchInterfaceOpTypeTag;
    using Function =
        std::function<llvm::LogicalResult(Lowering &, mlir::Operation *)>;

    template <typename... Args>
    Pattern(Lowering &lowering, Function lower, Args &&...args)
        : ConversionPattern(std::forward<Args>(args)...), lowering(lowering),
          lower(std::move(lower)) {}

    llvm::LogicalResult
    matchAndRewrite(mlir::Operation *op, llvm::ArrayRef<mlir::Value>,
                    mlir::ConversionPatternRewriter &rewriter) const override {
      lowering.enter(op, rewriter);
      return lower(lowering, op);
    }

    Lowering &lowering;
    Function lower;
  };

  mlir::RewritePatternSet &patterns;
  const mlir::TypeConverter &converter;
  Lowering &lowering;
};

void addElementwiseLowerings(LoweringSet &set);
void addFactoryLowerings(LoweringSet &set);
void addShapeLowerings(LoweringSet &set);
void addReductionLowerings(LoweringSet &set);
void addIndexingLowerings(LoweringSet &set);
void addSortingLowerings(LoweringSet &set);
void addProductLowerings(LoweringSet &set);
void addWindowLowerings(LoweringSet &set);
void addAttentionLowerings(LoweringSet &set);
void addFourierLowerings(LoweringSet &set);
void addMatrixLowerings(LoweringSet &set);
void addRandomLowerings(LoweringSet &set);

/// Whether `op` is an elementwise op of `arith` or `math` on tensors.
bool isUpstreamElementwise(mlir::Operation *op);
llvm::LogicalResult lowerUpstreamElementwise(Lowering &b, mlir::Operation *op);

/// The least or the greatest value of `dtype`, in its arithmetic type.
mlir::Value getExtreme(Lowering &b, mlir::Type dtype, bool greatest);
/// The greater or the lesser of two values in the arithmetic type of `dtype`.
mlir::Value pickExtreme(Lowering &b, mlir::Value lhs, mlir::Value rhs,
                        mlir::Type dtype, bool greatest);

} // namespace tenon

#endif // TENON_LIB_CONVERSION_LOWERING_H
