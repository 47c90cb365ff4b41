#include "Lowering.h"

#include "tenon/Dialect/Structured/Ops.h"

using namespace mlir;

namespace tenon {

static ArrayRef<Index> getBatch(const Planes &operand) {
  return ArrayRef(operand.sizes).drop_back(std::min(operand.getRank(), 2U));
}

static LogicalResult lowerMatmul(Lowering &b, MatmulOp op) {
  Planes lhs = b.get(op.getLhs()), rhs = b.get(op.getRhs());
  b.requireEqual(lhs.sizes.back(), rhs.sizes[getBatch(rhs).size()],
                 "has inner sizes that differ");

  // The loops are the batch, a row unless lhs is a vector, a column unless rhs
  // is one, and the inner dimension.
  Indices batch = b.broadcast(getBatch(lhs), getBatch(rhs)), sizes = batch;
  SmallVector<AffineExpr> left = b.getLoops(0, batch.size()), right = left;
  if (lhs.getRank() > 1) {
    left.push_back(b.getAffineDimExpr(sizes.size()));
    sizes.push_back(lhs.sizes[lhs.getRank() - 2]);
  }
  AffineExpr inner = b.getAffineDimExpr(sizes.size() + (rhs.getRank() > 1));
  left.push_back(inner);
  right.push_back(inner);
  if (rhs.getRank() > 1) {
    right.push_back(b.getAffineDimExpr(sizes.size()));
    sizes.push_back(rhs.sizes.back());
  }
  auto read = [&](const Planes &operand, ArrayRef<AffineExpr> indices) {
    Indices target = batch;
    llvm::append_range(
        target, llvm::drop_begin(operand.sizes, getBatch(operand).size()));
    return b.read(operand, target, indices);
  };
  Inputs x = read(lhs, left), y = read(rhs, right);

  Type accumulatorType = getComputeDtype(lhs.dtype);
  Value zero = makeConstant(b, getArithmeticType(accumulatorType), 0);
  auto multiply = [&](const Input &first, const Input &second) {
    return b.reduce(sizes, b.getLoops(0, sizes.size()), sizes.size() + 1,
                    {first, second},
                    {zero, [&](ValueRange elements, Value sum) {
                       return b.multiplyAdd(elements, sum, lhs.dtype);
                     }});
  };
  Planes result{{multiply(x[0], y[0])}, sizes, accumulatorType};
  if (isa<ComplexType>(accumulatorType)) {
    result.parts.append(
        {multiply(x[1], y[1]), multiply(x[0], y[1]), multiply(x[1], y[0])});
    result = b.map(sizes, accumulatorType, b.read(result, sizes),
                   [&](ValueRange terms) -> Parts {
                     return {Term(b, terms[0]) - Term(b, terms[1]),
                             Term(b, terms[2]) + Term(b, terms[3])};
                   });
  }
  return b.replace(b.cast(result, getDtype(op.getResult())));
}

static LogicalResult lowerQuantizedMatmul(Lowering &b, QuantizedMatmulOp op) {
  Planes input = b.get(op.getInput()), weight = b.get(op.getWeight());
  if (op.getInputZeroPoint())
    b.requireEqual(input.sizes[0], b.get(op.getInputZeroPoint()).sizes[0],
                   "has other zero points than rows");
  auto get = [&](Value operand) {
    return operand ? b.get(operand).parts[0] : Value();
  };
  Indices sizes = weight.sizes;
  sizes.insert(sizes.begin(), input.sizes[0]);
  auto [known, dynamic] = decomposeMixedValues(foldAll(b, sizes));
  Value result = structured::QuantizedMatmulOp::create(
      b, RankedTensorType::get({known[0], known[1]}, b.getF32Type()),
      input.parts[0], weight.parts[0], get(op.getScale()),
      get(op.getZeroPoint()), get(op.getInputZeroPoint()), dynamic, known,
      op.getNibbles(), isUnsigned(input.dtype), isUnsigned(weight.dtype));
  return b.replace(Planes{{result}, {sizes[0], sizes[1]}, b.getF32Type()});
}

void addProductLowerings(LoweringSet &set) {
  set.add(lowerMatmul).add(lowerQuantizedMatmul);
}

} // namespace tenon
