#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "tenon/Support/Diagnostics.h"
#include "tenon/Support/ErrorFunction.h"
#include "tenon/Target/IREE/Dialects.h"
#include "tenon/Target/IREE/Passes.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_IREENUMERICSPASS
#include "tenon/Target/IREE/Passes.h.inc"

static constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// One f32 accumulator is accurate enough for this many terms.
static constexpr int64_t kShortSum = 4096;

/// IREE computes exp(y log x), which has none of the special cases.
static Term expandPow(Term x, Term y) {
  Term magnitude = (y * x.abs().apply<math::LogOp>()).apply<math::ExpOp>();
  Term isWhole = y.apply<math::FloorOp>().eq(y), half = y * 0.5;
  // Powers that are whole numbers, as 10^2 is, come out as such.
  Term isExact =
      isWhole & (y > 0) & x.apply<math::FloorOp>().eq(x) & (magnitude < 0x1p40);
  magnitude =
      isExact.choose((magnitude + 0.5).apply<math::FloorOp>(), magnitude);
  Term result = (isWhole & half.apply<math::FloorOp>().ne(half))
                    .choose(magnitude.apply<math::CopySignOp>(x), magnitude);
  result = ((x < 0) & (x > -kInfinity) & !isWhole)
               .choose(std::numeric_limits<double>::quiet_NaN(), result);
  return (y.eq(0) | x.eq(1) | (x.eq(-1) & y.abs().eq(kInfinity)))
      .choose(1, result);
}

/// IREE computes log(1 + x), which loses a small x. Dividing by the part of x
/// that the sum kept cancels that error.
static Term expandLog1p(Term x) {
  Term sum = x + 1, kept = sum - 1, log = sum.apply<math::LogOp>();
  return (sum.eq(1) | sum.eq(kInfinity)).choose(x, log * (x / kept));
}

/// IREE computes exp(x) - 1, with the same loss and the same remedy.
static Term expandExpM1(Term x) {
  Term exp = x.apply<math::ExpOp>(), plain = exp - 1;
  Term nearZero = exp.eq(1).choose(x, plain * (x / exp.apply<math::LogOp>()));
  return (x.abs() < 1).choose(nearZero, plain);
}

static void mendMath(Operation *op, bool hasF64) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Type type = op->getResult(0).getType();
  bool widens = hasF64 && type.isF32() &&
                isa<math::AcosOp, math::AsinOp, math::Atan2Op, math::CoshOp,
                    math::Exp2Op, math::PowFOp, math::SinhOp, math::TanOp>(op);
  if (!widens && !isa<math::PowFOp>(op) &&
      !(isa<math::ErfOp, math::ExpM1Op, math::Log1pOp>(op) && type.isF64()))
    return;
  auto operands =
      llvm::map_to_vector(op->getOperands(), [&](Value operand) -> Value {
        return widens ? arith::ExtFOp::create(b, b.getF64Type(), operand)
                      : operand;
      });
  Value result;
  if (isa<math::PowFOp>(op))
    result = expandPow({b, operands[0]}, {b, operands[1]});
  else if (isa<math::ErfOp>(op))
    result = expandErf({b, operands[0]});
  else if (isa<math::ExpM1Op>(op))
    result = expandExpM1({b, operands[0]});
  else if (isa<math::Log1pOp>(op))
    result = expandLog1p({b, operands[0]});
  else
    result = b.create(b.getLoc(), op->getName().getIdentifier(), operands,
                      operands[0].getType())
                 ->getResult(0);
  op->getResult(0).replaceAllUsesWith(
      widens ? arith::TruncFOp::create(b, type, result) : result);
  op->erase();
}

template <typename Op>
static Value convertElements(ImplicitLocOpBuilder &b, Value tensor,
                             Type element) {
  Value empty = tensor::EmptyOp::create(
      b, tensor::getMixedSizes(b, b.getLoc(), tensor), element);
  return linalg::MapOp::create(
             b, tensor, empty,
             [&](OpBuilder &inner, Location loc, ValueRange elements) {
               linalg::YieldOp::create(
                   inner, loc,
                   Op::create(inner, loc, element, elements[0]).getResult());
             })
      ->getResult(0);
}

/// IREE keeps one accumulator, which loses whole percents over millions of
/// terms.
static void widenLongSum(linalg::GenericOp op) {
  Block &body = *op.getBody();
  if (op.getNumReductionLoops() == 0 || op.getNumDpsInputs() != 1 ||
      op->getNumResults() != 1 ||
      !llvm::hasSingleElement(body.without_terminator()) ||
      !isa<arith::AddFOp>(body.front()) ||
      !body.front().getResult(0).getType().isF32())
    return;
  double length = 1;
  for (auto [size, kind] :
       llvm::zip(op.getStaticLoopRanges(), op.getIteratorTypesArray()))
    if (kind == utils::IteratorType::reduction)
      length *= ShapedType::isDynamic(size) ? kInfinity : double(size);
  if (length <= kShortSum)
    return;

  ImplicitLocOpBuilder b(op.getLoc(), op);
  Type wide = b.getF64Type();
  Value start = convertElements<arith::ExtFOp>(b, op.getOutputs()[0], wide),
        result = op.getResult(0);
  op.getOutputsMutable().assign(start);
  result.setType(start.getType());
  body.getArgument(1).setType(wide);
  b.setInsertionPointToStart(&body);
  auto term = arith::ExtFOp::create(b, wide, body.getArgument(0));
  body.getArgument(0).replaceAllUsesExcept(term, term);
  term->getNextNode()->getResult(0).setType(wide);
  b.setInsertionPointAfter(op);
  auto uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
  Value narrow = convertElements<arith::TruncFOp>(b, result, b.getF32Type());
  for (OpOperand *use : uses)
    use->set(narrow);
}

/// IREE drops a rounding to bf16 whose result is widened again, and its host
/// has no 16-bit floats at all. So a kernel rounds, and to bf16 by hand.
static void keepRounding(arith::TruncFOp op) {
  Type type = op.getType();
  if (type.getIntOrFloatBitWidth() != 16)
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  if (iree::isOnHost(op)) {
    Value wide = iree::createBarrier(
        b, tensor::FromElementsOp::create(
               b, RankedTensorType::get({}, op.getIn().getType()), op.getIn()));
    Value narrow = convertElements<arith::TruncFOp>(b, wide, type);
    op.replaceAllUsesWith(
        Value(tensor::ExtractOp::create(b, narrow, ValueRange())));
    op.erase();
    return keepRounding(cast<arith::TruncFOp>(
        cast<linalg::MapOp>(narrow.getDefiningOp()).getBody()->front()));
  }
  if (!type.isBF16())
    return;
  Term x(b, op.getIn()), bits = x.convert<arith::BitcastOp>(b.getI32Type());
  Term rounded = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
  op.replaceAllUsesWith(Value(x.isNan()
                                  .choose(0x7fc0, rounded)
                                  .convert<arith::TruncIOp>(b.getI16Type())
                                  .convert<arith::BitcastOp>(type)));
  op.erase();
}

static bool holdsF64(Type type) { return getElementTypeOrSelf(type).isF64(); }

/// The first op that would compute in f64 on the device.
static Operation *findF64(func::FuncOp function) {
  Operation *found = nullptr;
  function.walk([&](Operation *op) {
    bool isKernel =
        isa<linalg::LinalgOp>(op->getParentOp()) || op->getNumRegions() > 0;
    if (isKernel && (llvm::any_of(op->getOperandTypes(), holdsF64) ||
                     llvm::any_of(op->getResultTypes(), holdsF64)))
      found = op;
    return found ? WalkResult::interrupt() : WalkResult::advance();
  });
  return found;
}

/// By default IREE makes f32 of all f64, and then this check fails.
static void guardAgainstDemotion(func::FuncOp function) {
  auto b =
      ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &function.front());
  Term nearOne(
      b, iree::createBarrier(b, makeConstant(b, b.getF64Type(), 1 + 0x1p-40)));
  cf::AssertOp::create(b, nearOne.ne(1),
                       "IREE has turned f64 into f32; compile with "
                       "--iree-input-demote-f64-to-f32=false");
}

namespace {
struct IREENumericsPass : impl::IREENumericsPassBase<IREENumericsPass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (Operation *op = findF64(function)) {
      if (!f64) {
        emitRefusal(op->getLoc())
            << "this op has no lowering for a target without f64";
        return signalPassFailure();
      }
      guardAgainstDemotion(function);
    }
    function.walk([&](Operation *op) {
      if (isa_and_present<math::MathDialect>(op->getDialect()) &&
          isa<linalg::LinalgOp>(op->getParentOp()))
        mendMath(op, f64);
      else if (auto sum = dyn_cast<linalg::GenericOp>(op); sum && f64)
        widenLongSum(sum);
      else if (auto rounding = dyn_cast<arith::TruncFOp>(op))
        keepRounding(rounding);
    });
  }
};
} // namespace

} // namespace tenon
