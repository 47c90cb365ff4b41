// A quantized model's graph dequantizes both operands of a matmul, and
// multiplies floats. The scales factor out of the sum:
//
//   sum((x - zx) * sx * (w - zw) * sw) = sx * sw * sum((x - zx) * (w - zw))

#include "Dequantization.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "tenon/Dialect/Constants.h"
#include "tenon/Transforms/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_RECOGNIZEQUANTIZATIONPASS
#include "tenon/Transforms/Passes.h.inc"

/// The most products of two differences of bytes whose sum surely fits in i32.
static constexpr int64_t kMaxExactTerms = INT32_MAX / (255 * 255);

namespace {
/// Activations as ui8, which is what processors multiply i8 weights with.
struct UnsignedLevels {
  UnsignedLevels(TensorBuilder &b, Value given, Value givenZero)
      : levels(given), zero(b.cast(givenZero, b.getI32Type())) {
    if (getDtype(levels).isUnsignedInteger())
      return;
    Type byte = b.getIntegerType(8, /*isSigned=*/false);
    levels = b.make<AddOp>(b.cast(levels, byte), b.integer(128));
    zero = b.make<AddOp>(zero, b.integer(128));
  }

  Value levels;
  /// Of i32.
  Value zero;
};
} // namespace

static Value sumInI32(TensorBuilder &b, Value levels, ArrayRef<int64_t> dims,
                      bool keepdim) {
  return b.cast(SumOp::create(b, levels, dims, keepdim), b.getI32Type());
}

static Value transpose(TensorBuilder &b, Value matrix) {
  return PermuteOp::create(b, matrix, ArrayRef<int64_t>{1, 0});
}

static Value getMatrix(TensorBuilder &b, const QuantizedMatrix &operand) {
  Value levels = operand.getLevels(b);
  return b.reshape(levels, {b.size(levels, 0),
                            b.getIndexAttr(operand.groups * operand.length)});
}

/// The unscaled product of two operands that each have one group in a row.
static Value multiplyLevels(TensorBuilder &b, const QuantizedMatrix &input,
                            const QuantizedMatrix &weight) {
  Type i32 = b.getI32Type(), f32 = b.getF32Type();
  UnsignedLevels x(
      b, getMatrix(b, input),
      input.getByGroup(b, input.zero ? input.zero : b.integer(0), i32));
  Value w = getMatrix(b, weight);
  Value sums =
      MatmulOp::create(b, b.cast(x.levels, i32), b.cast(transpose(b, w), i32));
  sums = b.cast(
      b.make<SubOp>(sums, b.make<MulOp>(x.zero, sumInI32(b, w, 1, false))),
      f32);
  if (!weight.zero)
    return sums;
  // This zero point may be any number, so its term is a float.
  Value ofRows = b.make<SubOp>(sumInI32(b, x.levels, 1, true),
                               b.make<MulOp>(x.zero, b.integer(input.length)));
  Value zero = transpose(b, weight.getByGroup(b, weight.zero, f32));
  return b.make<SubOp>(sums, b.make<MulOp>(b.cast(ofRows, f32), zero));
}

/// A `tenon.quantized_matmul` that computes in `dtype`.
static Value multiplyGroups(TensorBuilder &b, Value input, Value inputZero,
                            const QuantizedMatrix &weight, Type dtype) {
  Value levels = weight.getLevels(b), zero;
  Value scale =
      weight.getByGroup(b, weight.scale ? weight.scale : b.number(1), dtype);
  if (weight.zero)
    zero = weight.getByGroup(b, weight.zero,
                             weight.hasNarrowZero() ? getDtype(levels) : dtype);
  return QuantizedMatmulOp::create(b, input, levels, scale, zero, inputZero,
                                   weight.hasNibbles());
}

static Value multiplyIntegers(TensorBuilder &b, const QuantizedMatrix &input,
                              const QuantizedMatrix &weight) {
  Type f32 = b.getF32Type();
  Value product;
  if (weight.groups == 1 && weight.length <= kMaxExactTerms &&
      !weight.hasNibbles()) {
    product = multiplyLevels(b, input, weight);
    if (weight.scale)
      product = b.make<MulOp>(
          product, transpose(b, weight.getByGroup(b, weight.scale, f32)));
  } else if (weight.hasNarrowZero()) {
    Value x = getMatrix(b, input), zero;
    if (input.zero)
      zero =
          b.reshape(input.getByGroup(b, input.zero, getDtype(x)), b.size(x, 0));
    product = multiplyGroups(b, x, zero, weight, f32);
  }
  return product && input.scale
             ? b.make<MulOp>(product, input.getByGroup(b, input.scale, f32))
             : product;
}

static Value recognize(TensorBuilder &b, MatmulOp op) {
  RankedTensorType left = op.getLhs().getType(), right = op.getRhs().getType();
  if (left.getRank() < 2 || right.getRank() != 2 || !right.hasStaticShape() ||
      right.getNumElements() == 0 ||
      left.getShape().back() != right.getDimSize(0))
    return {};
  auto weight = QuantizedMatrix::match(op.getRhs(), /*isKLast=*/false);
  if (!weight)
    return {};
  Type dtype = left.getElementType();
  auto input = QuantizedMatrix::match(op.getLhs(), /*isKLast=*/true);
  Value product;
  // 16-bit operands are rounded as they are dequantized, so nothing factors.
  if (input && dtype.isF32() && input->groups == 1 && input->hasNarrowZero())
    product = multiplyIntegers(b, *input, *weight);
  // Any matmul widens plain bytes to f32 as it reads them.
  if (!product && dtype.isF32() && !weight->scale && !weight->zero &&
      !weight->hasNibbles())
    return {};
  SmallVector<OpFoldResult> sizes = b.sizes(op.getLhs());
  if (!product) {
    Value rows =
        b.reshape(op.getLhs(), {multiplySizes(b, ArrayRef(sizes).drop_back()),
                                sizes.back()});
    product = multiplyGroups(b, rows, {}, *weight, dtype);
  }
  sizes.back() = b.getIndexAttr(right.getDimSize(1));
  return b.reshape(product, sizes);
}

/// Pads the spatial dimensions with the zero point, and widens to i32. The
/// copy has its channels last, as a convolution's own padding does.
static Value padLevels(TensorBuilder &b, Value levels, Value zero,
                       ArrayRef<int64_t> padding) {
  if (llvm::all_of(padding, [](int64_t amount) { return amount == 0; }))
    return b.cast(levels, b.getI32Type());
  auto toLast = llvm::to_vector(llvm::seq(int64_t(padding.size() + 2)));
  SmallVector<int64_t> toSecond = toLast, amounts{0};
  std::rotate(toLast.begin() + 1, toLast.begin() + 2, toLast.end());
  std::rotate(toSecond.begin() + 1, toSecond.end() - 1, toSecond.end());
  llvm::append_range(amounts, padding);
  amounts.push_back(0);
  Value padded = PadOp::create(b, PermuteOp::create(b, levels, toLast), zero,
                               ValueRange(), ValueRange(), amounts, amounts);
  return PermuteOp::create(b, b.cast(padded, b.getI32Type()), toSecond);
}

static Value recognize(TensorBuilder &b, ConvolutionOp op) {
  auto input = Dequantization::match(op.getInput()),
       weight = Dequantization::match(op.getWeight());
  RankedTensorType filter = op.getWeight().getType();
  if (!input || !weight || weight->zero || !input->hasNarrowZero() ||
      !filter.getElementType().isF32() || !filter.hasStaticShape() ||
      llvm::product_of(filter.getShape().drop_front()) > kMaxExactTerms)
    return {};
  auto dims = llvm::to_vector(llvm::seq<int64_t>(1, filter.getRank()));
  auto known = dyn_cast_if_present<IntegerAttr>(
      input->zero ? getSplatValue(input->zero) : b.getI64IntegerAttr(0));
  if (!known || !input->isUniformAlong(0) ||
      !llvm::all_of(dims, [&](int64_t dim) {
        return input->isUniformAlong(dim) && weight->isUniformAlong(dim);
      }))
    return {};

  Type i32 = b.getI32Type(), f32 = b.getF32Type();
  int64_t zero =
      cast<IntegerAttr>(convertValue(known, b.getI64Type())).getInt();
  UnsignedLevels x(b, input->levels, b.integer(zero));
  zero += x.levels == input->levels ? 0 : 128;
  Value sums = ConvolutionOp::create(
      b, padLevels(b, x.levels, b.integer(zero), op.getPadding()),
      b.cast(weight->levels, i32),
      b.make<MulOp>(sumInI32(b, weight->levels, dims, false), b.integer(-zero)),
      op.getStride(), SmallVector<int64_t>(op.getPadding().size()),
      op.getDilation(), op.getGroups());

  SmallVector<OpFoldResult> channels(dims.size(), b.getIndexAttr(1));
  channels[0] = b.getIndexAttr(filter.getDimSize(0));
  Value result = b.cast(sums, f32);
  if (weight->scale) {
    SmallVector<OpFoldResult> sizes = channels;
    sizes.push_back(b.getIndexAttr(1));
    result = b.make<MulOp>(
        result,
        b.reshape(b.expand(b.cast(weight->scale, f32), sizes), channels));
  }
  if (input->scale)
    result = b.make<MulOp>(result, b.cast(input->scale, f32));
  return op.getBias() ? b.make<AddOp>(result, b.reshape(op.getBias(), channels))
                      : result;
}

namespace {
struct RecognizeQuantizationPass
    : impl::RecognizeQuantizationPassBase<RecognizeQuantizationPass> {
  void runOnOperation() override {
    bool hasChanged = false;
    getOperation().walk([&](Operation *any) {
      TypeSwitch<Operation *>(any).Case<MatmulOp, ConvolutionOp>([&](auto op) {
        TensorBuilder b(op);
        IRRewriter rewriter(b);
        if (Value result = recognize(b, op)) {
          b.replace(rewriter, op, result);
          hasChanged = true;
        }
      });
    });
    // Zero points fold, and the dequantizations go.
    OpPassManager cleanup(func::FuncOp::getOperationName());
    cleanup.addPass(createCanonicalizerPass());
    if (hasChanged && failed(runPipeline(cleanup, getOperation())))
      signalPassFailure();
  }
};
} // namespace

} // namespace tenon
