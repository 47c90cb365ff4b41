#ifndef TENON_LIB_INTERPRETER_EVALUATION_H
#define TENON_LIB_INTERPRETER_EVALUATION_H

#include "Element.h"

#include "tenon/Dialect/Ops.h"
#include "tenon/Runtime/Failure.h"
#include "tenon/Runtime/Memory.h"

namespace tenon::interpreter {

using Point = llvm::ArrayRef<int64_t>;

/// Row-major, and never written once it is made. A number is a 0-d one.
struct Tensor {
  TenonDtype dtype = TenonBool;
  Shape shape;
  /// Null after a failure, and then each element reads as 0.
  std::shared_ptr<void> data;

  int64_t getRank() const { return int64_t(shape.size()); }
  int64_t getCount() const { return llvm::product_of(shape); }
  /// By its row-major position.
  Element operator[](int64_t position) const;
  /// `point` may be of a shape that this one broadcasts to.
  Element at(Point point) const { return (*this)[locate(point)]; }
  int64_t locate(Point point) const;
  void set(int64_t position, Element value) const;
  Element item() const { return (*this)[0]; }
};
using Tensors = llvm::SmallVector<Tensor, 2>;
using Environment = llvm::DenseMap<mlir::Value, Tensor>;

/// Of a tensor's elements or of a number, where an `index` is an i64.
std::optional<TenonDtype> findDtype(mlir::Type type);
inline TenonDtype toDtype(mlir::Type type) { return *findDtype(type); }

/// What the evaluation of one op reads and gives. Only its first failure
/// counts, and after that it visits no element, so a rule checks and carries
/// on.
class Evaluation {
public:
  Evaluation(mlir::Operation *op, const Environment &environment)
      : op(op), environment(environment) {}

  const Tensor &get(mlir::Value value) const {
    return environment.find(value)->second;
  }
  /// A list of which some entries are operands.
  Shape getList(Point known, mlir::ValueRange dynamic) const;
  /// A number that is the op's argument, and must fit `dtype`.
  Element getArgument(mlir::Value number, mlir::Type dtype);

  /// Returns whether all is well so far.
  bool require(bool holds, const llvm::Twine &cause,
               TenonErrorCode code = TenonSizeError);
  Shape broadcast(Point lhs, Point rhs);
  void requireBroadcasts(Point from, Point to);

  void forEach(Point shape, llvm::function_ref<void(Point)> visit);
  Tensor allocate(TenonDtype dtype, Point shape);
  /// What `rule` gives is converted to `dtype`, by default that of the op's
  /// first result.
  Tensor generate(Point shape, llvm::function_ref<Element(Point)> rule,
                  std::optional<TenonDtype> dtype = {});
  Tensor copy(const Tensor &tensor);
  Tensor permute(const Tensor &tensor, Point dims);

  /// Adds the next result, whose shape must be what the op declares.
  void yield(Tensor result);

  mlir::Operation *op;
  Tensors results;
  std::optional<runtime::Failure> error;

private:
  const Environment &environment;
};

// Each evaluates the op if it is of its family, and returns whether it is.
bool evaluateElementwise(Evaluation &e);
bool evaluateShapeOp(Evaluation &e);
bool evaluateIndexing(Evaluation &e);
bool evaluateReduction(Evaluation &e);
bool evaluateLayer(Evaluation &e);
bool evaluateFourier(Evaluation &e);
bool evaluateMatrixOp(Evaluation &e);
bool evaluateRandom(Evaluation &e);
bool evaluateNumberOp(Evaluation &e);

} // namespace tenon::interpreter

#endif // TENON_LIB_INTERPRETER_EVALUATION_H
