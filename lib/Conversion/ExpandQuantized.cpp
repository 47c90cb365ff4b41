// A quantized matmul in linalg. Products of two bytes are exact in f32, so
// integer inputs need no form of their own.

#include "Expansions.h"

using namespace mlir;

namespace tenon {

/// A few rows each dequantize the weight again, which moves less memory than
/// storing it does.
bool dequantizesInPlace(structured::QuantizedMatmulOp op) {
  return uint64_t(op.getStaticSizes().front()) <= 8;
}

static Term toFloat(LinalgBuilder &b, Value stored, bool isUnsigned) {
  Type f32 = b.getF32Type();
  if (isa<FloatType>(stored.getType()))
    return {b, fromStorage(b, stored, stored.getType())};
  return isUnsigned ? Term(b, stored).convert<arith::UIToFPOp>(f32)
                    : Term(b, stored).convert<arith::SIToFPOp>(f32);
}

/// `elements` has a weight, its scale and perhaps its zero point.
static Term dequantize(LinalgBuilder &b, structured::QuantizedMatmulOp op,
                       ValueRange elements) {
  Type dtype = elements[1].getType();
  auto round = [&](Term value) {
    return Term(b, fromStorage(b, toStorage(b, value, dtype), dtype));
  };
  bool isUnsigned = op.getUnsignedWeight();
  Term stored(b, elements[0]);
  if (op.getNibbles())
    stored = isUnsigned ? stored & 15 : ((stored & 15) ^ 8) - 8;
  Term level = toFloat(b, stored, isUnsigned);
  if (op.getZeroPoint())
    level = round(level - toFloat(b, elements[2], isUnsigned));
  return round(level * toFloat(b, elements[1], false));
}

Value expand(LinalgBuilder &b, structured::QuantizedMatmulOp op) {
  Indices sizes = toIndices(b, op.getSizes());
  Type f32 = b.getF32Type();
  SmallVector<AffineExpr> loops = b.getLoops(0, 4);
  auto center = [&](ValueRange elements) -> Parts {
    Term value = toFloat(b, elements[0], op.getUnsignedInput());
    return {elements.size() == 1
                ? value
                : value - toFloat(b, elements[1], op.getUnsignedInput())};
  };
  Inputs rows{{op.getInput(), b.getLoops(0, 2)}};
  if (op.getInputZeroPoint())
    rows.push_back({op.getInputZeroPoint(), b.getLoops(0, 1)});
  Value centered =
      b.map({sizes[0], sizes[2] * sizes[3]}, f32, rows, center).parts[0];
  SmallVector<OpFoldResult> shape = foldAll(b, {sizes[0], sizes[2], sizes[3]});
  Inputs factors{
      {tensor::ExpandShapeOp::create(
           b, RankedTensorType::get(decomposeMixedValues(shape).first, f32),
           centered, {{0}, {1, 2}}, shape),
       {loops[0], loops[2], loops[3]}}};

  auto readWeight = [&](unsigned first) {
    Inputs inputs{{op.getWeight(), b.getLoops(first, 3)},
                  {op.getScale(), b.getLoops(first, 2)}};
    if (op.getZeroPoint())
      inputs.push_back({op.getZeroPoint(), b.getLoops(first, 2)});
    return inputs;
  };
  bool isStored = !dequantizesInPlace(op);
  if (isStored)
    factors.push_back({b.map(ArrayRef(sizes).drop_front(), f32, readWeight(0),
                             [&](ValueRange elements) -> Parts {
                               return {dequantize(b, op, elements)};
                             })
                           .parts[0],
                       b.getLoops(1, 3)});
  else
    factors.append(readWeight(1));
  auto accumulate = [&](ValueRange elements, Value sum) {
    Value weight =
        isStored ? elements[1] : dequantize(b, op, elements.drop_front());
    return b.multiplyAdd({elements[0], weight}, sum, f32);
  };
  return b.reduce({sizes[0], sizes[1]}, b.getLoops(0, 2), 4, factors,
                  {makeConstant(b, f32, 0), accumulate});
}

} // namespace tenon
