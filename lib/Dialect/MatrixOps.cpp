#include "tenon/Dialect/Ops.h"

using namespace mlir;

namespace tenon {

static ArrayRef<int64_t> getShape(Value tensor) {
  return getShapeOf(tensor.getType());
}

static LogicalResult checkMatrices(Inference &inference, Value tensor,
                                   bool isSquare = false) {
  ArrayRef<int64_t> shape = getShape(tensor);
  Type dtype = getDtype(tensor);
  return failure(
      failed(inference.require(shape.size() >= 2,
                               "needs matrices, which have rank 2 or more")) ||
      failed(inference.require(dtype.isF32() || dtype.isF64(),
                               "needs matrices of f32 or f64, but has " +
                                   formatType(dtype))) ||
      failed(inference.require(
          !isSquare || mayEqual(shape.end()[-2], shape.back()),
          "needs square matrices, but has " + formatShape(shape))));
}

/// The shape of the diagonals of a batch of matrices.
static Shape getDiagonalShape(Value matrices) {
  ArrayRef<int64_t> whole = getShape(matrices);
  Shape shape(whole.drop_back());
  // A dynamic size is the least integer.
  shape.back() = std::min(shape.back(), whole.back());
  return shape;
}

static Type getInt32(Value any) {
  return IntegerType::get(any.getContext(), 32);
}

LogicalResult CholeskyOp::infer(Adaptor op, Inference &inference) {
  Value input = op.getInput();
  return failure(
      failed(checkMatrices(inference, input, /*isSquare=*/true)) ||
      failed(inference.yield(input.getType())) ||
      failed(inference.yield(getShape(input).drop_back(2), getInt32(input))));
}

LogicalResult LuOp::infer(Adaptor op, Inference &inference) {
  Value input = op.getInput();
  return failure(
      failed(checkMatrices(inference, input)) ||
      failed(inference.yield(input.getType())) ||
      failed(inference.yield(getDiagonalShape(input), getInt32(input))) ||
      failed(inference.yield(getShape(input).drop_back(2), getInt32(input))));
}

LogicalResult QrOp::infer(Adaptor op, Inference &inference) {
  Value input = op.getInput();
  return failure(
      failed(checkMatrices(inference, input)) ||
      failed(inference.yield(input.getType())) ||
      failed(inference.yield(getDiagonalShape(input), getDtype(input))));
}

LogicalResult TriangularSolveOp::infer(Adaptor op, Inference &inference) {
  if (failed(checkMatrices(inference, op.getMatrix(), /*isSquare=*/true)) ||
      failed(inference.checkSameDtype({op.getMatrix(), op.getRhs()})))
    return failure();
  Shape shape(getShape(op.getMatrix()));
  shape.back() = ShapedType::kDynamic;
  if (failed(inference.checkShape("a right-hand side", op.getRhs(), shape)))
    return failure();
  return inference.yield(op.getRhs().getType());
}

LogicalResult SwapRowsOp::infer(Adaptor op, Inference &inference) {
  ArrayRef<int64_t> input = getShape(op.getInput());
  if (failed(inference.require(input.size() >= 2,
                               "needs matrices, which have rank 2 or more")) ||
      failed(inference.checkDomain("an input", op.getInput(), Domain::Real)) ||
      failed(inference.require(getDtype(op.getPivots()).isSignlessInteger(32),
                               "needs pivots of i32")))
    return failure();
  Shape shape(input.drop_back());
  shape.back() = ShapedType::kDynamic;
  if (failed(inference.checkShape("pivots", op.getPivots(), shape)))
    return failure();
  return inference.yield(op.getInput().getType());
}

} // namespace tenon
