// Composite ops, as formulas over simpler ones. Fusion puts the parts back
// together in one kernel.

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "tenon/Dialect/Constants.h"
#include "tenon/Dialect/TensorBuilder.h"
#include "tenon/Transforms/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_DECOMPOSEPASS
#include "tenon/Transforms/Passes.h.inc"

static constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// How many elements a reduction of `dims` combines, as a Python int.
static Value countElements(TensorBuilder &b, Value input,
                           ArrayRef<int64_t> dims) {
  Value count = b.integer(1);
  for (int64_t dim : dims)
    count = b.createOrFold<arith::MulIOp>(count, b.integer(b.size(input, dim)));
  return count;
}

static Value mean(TensorBuilder &b, Value input, ArrayRef<int64_t> dims,
                  bool keepdim) {
  Value sum = SumOp::create(b, input, dims, keepdim);
  return b.make<DivOp>(sum, countElements(b, input, dims));
}

static Value center(TensorBuilder &b, Value input, ArrayRef<int64_t> dims) {
  return b.make<SubOp>(input, mean(b, input, dims, /*keepdim=*/true));
}

static Value decompose(TensorBuilder &b, MeanOp op) {
  return mean(b, b.widen(op.getInput()), op.getDims(), op.getKeepdim());
}

/// The mean and the variance. As in eager, f32 accumulates in f64.
static std::pair<Value, Value> computeMoments(TensorBuilder &b, auto op,
                                              bool hasF64) {
  Value input = hasF64 && getDtype(op.getInput()).isF32()
                    ? b.cast(op.getInput(), b.getF64Type())
                    : b.widen(op.getInput());
  Value center = mean(b, input, op.getDims(), /*keepdim=*/true);
  Value deviation = b.make<SubOp>(input, center);
  Value squares = SumOp::create(b, b.make<MulOp>(deviation, deviation),
                                op.getDims(), op.getKeepdim());
  Value count = b.createOrFold<arith::SIToFPOp>(
      b.getF64Type(), countElements(b, input, op.getDims()));
  Value freedom = b.createOrFold<arith::SubFOp>(
      count, b.number(op.getCorrection().convertToDouble()));
  return {b.reshape(center, b.sizes(squares)),
          b.make<DivOp>(squares, b.createOrFold<arith::MaximumFOp>(
                                     freedom, b.number(0)))};
}

/// The lowering gives the extreme of no elements a value, as softmax needs. The
/// user's own op raises instead.
template <typename Op>
static void requireElements(TensorBuilder &b, Op op) {
  if (getTensorType(op.getInput()).hasStaticShape())
    return;
  b.require(b.createOrFold<arith::CmpIOp>(
                arith::CmpIPredicate::ne,
                countElements(b, op.getInput(), op.getDims()), b.integer(0)),
            "cannot reduce a dimension that is empty", {TenonSizeError});
}

static Value decompose(TensorBuilder &b, AmaxOp op) {
  requireElements(b, op);
  return {};
}

static Value decompose(TensorBuilder &b, AminOp op) {
  requireElements(b, op);
  return {};
}

/// The least position that holds the extreme, or NaN.
template <typename Extreme, typename Op>
static Value decomposeArgExtreme(TensorBuilder &b, Op op) {
  requireElements(b, op);
  Value input = op.getInput();
  Value found = b.make<EqOp>(
      input, Extreme::create(b, input, op.getDims(), /*keepdim=*/true));
  if (isa<FloatType>(getDtype(input)))
    found = b.make<LogicalOrOp>(found, b.make<IsNanOp>(input));
  SmallVector<OpFoldResult> sizes(getTensorType(input).getRank(),
                                  b.getIndexAttr(1));
  for (int64_t dim : op.getDims())
    sizes[dim] = b.size(input, dim);
  Value positions = b.make<WhereOp>(found, b.iota(sizes), b.integer(INT64_MAX));
  return AminOp::create(b, positions, op.getDims(), op.getKeepdim());
}

static Value decompose(TensorBuilder &b, ArgmaxOp op) {
  return decomposeArgExtreme<AmaxOp>(b, op);
}

static Value decompose(TensorBuilder &b, ArgminOp op) {
  return decomposeArgExtreme<AminOp>(b, op);
}

/// The greatest element along `dim`, which unlike amax's may be empty.
static Value findPeak(TensorBuilder &b, Value input, int64_t dim) {
  if (getTensorType(input).getDimSize(dim) == 0)
    return b.number(-kInfinity);
  return AmaxOp::create(b, input, dim, /*keepdim=*/true);
}

static Value decompose(TensorBuilder &b, SoftmaxOp op) {
  auto dim = int64_t(op.getDim());
  Value input = b.widen(op.getInput());
  Value exp = b.make<ExpOp>(b.make<SubOp>(input, findPeak(b, input, dim)));
  Value sum = SumOp::create(b, exp, dim, /*keepdim=*/true);
  return b.make<MulOp>(exp, b.make<ReciprocalOp>(sum));
}

static Value decompose(TensorBuilder &b, LogSoftmaxOp op) {
  auto dim = int64_t(op.getDim());
  Value input = b.widen(op.getInput());
  Value shifted = b.make<SubOp>(input, findPeak(b, input, dim));
  Value sum = SumOp::create(b, b.make<ExpOp>(shifted), dim, /*keepdim=*/true);
  return b.make<SubOp>(shifted, b.make<LogOp>(sum));
}

static Value decompose(TensorBuilder &b, LayerNormOp op) {
  Value input = b.widen(op.getInput());
  auto dims = llvm::to_vector(
      llvm::seq(int64_t(op.getDim()), getTensorType(input).getRank()));
  Value deviation = center(b, input, dims);
  Value variance =
      mean(b, b.make<MulOp>(deviation, deviation), dims, /*keepdim=*/true);
  Value scale = b.make<RsqrtOp>(
      b.make<AddOp>(variance, b.number(op.getEps().convertToDouble())));
  Value result = b.make<MulOp>(deviation, scale);

  auto read = [&](Value parameter) {
    for (auto [own, dim] : llvm::enumerate(dims))
      b.requireEqual(b.size(input, dim), b.size(parameter, int64_t(own)),
                     "has a weight or a bias of the wrong shape");
    return b.widen(parameter);
  };
  if (op.getWeight())
    result = b.make<MulOp>(result, read(op.getWeight()));
  if (op.getBias())
    result = b.make<AddOp>(result, read(op.getBias()));
  return result;
}

static Value decompose(TensorBuilder &b, GeluOp op) {
  using std::numbers::pi, std::numbers::sqrt2;
  Value x = b.widen(op.getInput()), step;
  if (op.getTanh()) {
    Value cube = b.make<MulOp>(b.make<MulOp>(x, x), x);
    Value inner = b.make<AddOp>(x, b.make<MulOp>(cube, b.number(0.044715)));
    step = b.make<TanhOp>(b.make<MulOp>(inner, b.number(std::sqrt(2 / pi))));
  } else {
    step = b.make<ErfOp>(b.make<MulOp>(x, b.number(sqrt2 / 2)));
  }
  Value half = b.make<MulOp>(x, b.number(0.5));
  return b.make<MulOp>(half, b.make<AddOp>(step, b.number(1)));
}

static Value decompose(TensorBuilder &b, InplaceOp op) {
  for (auto [target, value] :
       llvm::zip(b.sizes(op.getTarget()), b.sizes(op.getValue())))
    b.requireEqual(target, value,
                   "has a value of another shape than its target");
  // Only a 0-d value may be on another device than its target.
  return op.getType().getRank() ? op.getValue()
                                : b.moveTo(op.getValue(), op.getTarget());
}

static Value decompose(TensorBuilder &b, ReshapeAsOp op) {
  return b.reshape(op.getInput(), b.sizes(op.getOther()));
}

static Value decompose(TensorBuilder &b, ViewAsOp op) {
  return b.reshape(op.getInput(), b.sizes(op.getOther()));
}

static Value decompose(TensorBuilder &b, ExpandAsOp op) {
  return b.expand(op.getInput(), b.sizes(op.getOther()));
}

static Value decompose(TensorBuilder &b, TypeAsOp op) {
  return b.moveTo(op.getInput(), op.getOther());
}

static Value decompose(TensorBuilder &b, FullLikeOp op) {
  auto [known, dynamic] = decomposeMixedValues(b.sizes(op.getInput()));
  Value full = FullOp::create(b, op.getType().clone(known), op.getValue(),
                              dynamic, known, op.getDeviceAttr());
  return op.getDevice() ? full : b.moveTo(full, op.getInput());
}

/// For a number that only the call knows. The other exponents below differ from
/// `pow` only in rounding.
static Value chooseRoot(TensorBuilder &b, PowOp op) {
  Value x = b.cast(op.getLhs(), getDtype(op.getResult()));
  auto is = [&](double number) -> Value {
    return arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, op.getRhs(),
                                 b.number(number));
  };
  Value other =
      b.make<WhereOp>(is(-0.5), b.make<RsqrtOp>(x), b.clone(*op)->getResult(0));
  return b.make<WhereOp>(is(0.5), b.make<SqrtOp>(x), other);
}

/// The exponents that eager computes without `pow`, with other results at the
/// edges: pow(-inf, 0.5) is inf, and sqrt(-inf) is NaN.
static Value decompose(TensorBuilder &b, PowOp op) {
  Attribute exponent = getSplatValue(op.getRhs());
  Type dtype = getDtype(op.getResult());
  bool inexact = contains(Domain::Inexact, dtype);
  if (!isNumber(op.getRhs().getType()))
    return {};
  if (!exponent)
    return isa<FloatType>(dtype) && op.getRhs().getType().isF64()
               ? chooseRoot(b, op)
               : Value();
  auto is = [&](double number) { return hasValue(exponent, number); };
  if (!is(1) && !is(2) && !is(3) &&
      !(inexact && (is(0.5) || is(-0.5) || is(-1) || is(-2))))
    return {};

  Value x = b.widen(b.cast(op.getLhs(), dtype));
  if (is(1))
    return x;
  if (is(0.5))
    return b.make<SqrtOp>(x);
  if (is(-0.5))
    return b.make<RsqrtOp>(x);
  if (is(-1))
    return b.make<ReciprocalOp>(x);
  Value square = b.make<MulOp>(x, x);
  if (is(-2))
    return b.make<ReciprocalOp>(square);
  return is(2) ? square : b.make<MulOp>(square, x);
}

namespace {
struct DecomposePass : impl::DecomposePassBase<DecomposePass> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](Operation *op) {
      if (!isa<DeviceRuleOp>(op))
        return;
      TensorBuilder b(op);
      IRRewriter rewriter(b);
      TypeSwitch<Operation *>(op)
          .Case([&](VarOp var) {
            b.replace(rewriter, op, computeMoments(b, var, f64).second);
          })
          .Case([&](MomentsOp moments) {
            auto [center, variance] = computeMoments(b, moments, f64);
            b.replace(rewriter, op,
                      {center, variance, b.make<SqrtOp>(variance)});
          })
          .Case<MeanOp, AmaxOp, AminOp, ArgmaxOp, ArgminOp, SoftmaxOp,
                LogSoftmaxOp, LayerNormOp, GeluOp, InplaceOp, PowOp,
                ReshapeAsOp, ViewAsOp, ExpandAsOp, TypeAsOp, FullLikeOp>(
              [&](auto composite) {
                if (Value result = decompose(b, composite))
                  b.replace(rewriter, op, result);
              });
    });
  }
};
} // namespace

} // namespace tenon
