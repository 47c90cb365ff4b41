#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tenon/Support/Term.h"
#include "tenon/Target/IREE/Dialects.h"
#include "tenon/Target/IREE/Passes.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_IREENUMBERSPASS
#include "tenon/Target/IREE/Passes.h.inc"

static Term getBits(Term x) {
  return x.convert<arith::BitcastOp>(
      IntegerType::get(x.getType().getContext(), 64));
}

/// IREE's host has f64, but converts it to nothing. This rounds to f32.
static Value narrowByHand(ImplicitLocOpBuilder &b, Term x) {
  Term bits = getBits(x.abs()), infinite = bits.likeBits(0x7f800000);
  Term rebiased = bits - bits.likeBits(int64_t(1023 - 127) << 52);
  Term normal = (rebiased + 0x0fffffff + ((bits >> 29) & 1)) >> 29;
  // The last place of this sum is the least f32.
  Term tiny = getBits(x.abs() + 0x1p-97) & 0xffffff;
  Term result = (x.abs() < 0x1p-126)
                    .choose(tiny, (normal < infinite).choose(normal, infinite));
  Term isNan = bits > getBits(x.like(HUGE_VAL));
  result = isNan.choose(0x7fc00000, result) | ((getBits(x) >> 32) & 0x80000000);
  return result.convert<arith::TruncIOp>(b.getI32Type())
      .convert<arith::BitcastOp>(b.getF32Type());
}

/// Truncates an f64 to an integer type that can hold the result.
static Value truncateByHand(Term x, Type type) {
  Term bits = getBits(x), exponent = ((bits >> 52) & 0x7ff) - 1023;
  Term top = (bits << 11) | bits.likeBits(INT64_MIN);
  Term size = (exponent < 0)
                  .choose(0, top.apply<arith::ShRUIOp>((-exponent + 63) & 63));
  Term whole = (bits < 0).choose(-size, size);
  return type.isInteger(64) ? whole : whole.convert<arith::TruncIOp>(type);
}

/// The value of all elements of `tensor`, if the host has that.
static Value getFiller(ImplicitLocOpBuilder &b, Value tensor) {
  if (SplatElementsAttr splat; matchPattern(tensor, m_Constant(&splat)))
    return arith::ConstantOp::create(b, splat.getSplatValue<TypedAttr>());
  if (auto fill = tensor.getDefiningOp<linalg::FillOp>())
    return fill.value();
  auto op = tensor.getDefiningOp<linalg::GenericOp>();
  if (!op || op.getNumReductionLoops() > 0)
    return {};
  Value element = op.getBody()->getTerminator()->getOperand(
      cast<OpResult>(tensor).getResultNumber());
  return element.getParentBlock() == op.getBody() ? Value() : element;
}

static bool suitsHost(Operation *op) {
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  return isa<arith::ConstantOp, complex::ReOp, complex::ImOp>(op) ||
         ((isa<arith::ArithDialect>(op->getDialect()) ||
           isa<math::AbsFOp, math::RsqrtOp>(op)) &&
          llvm::any_of(types, llvm::IsaPred<Float64Type>) &&
          llvm::none_of(types, llvm::IsaPred<Float16Type, BFloat16Type>));
}

static void hoistNumbers(IRRewriter &rewriter, linalg::GenericOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  bool hasSpareInputs = false;
  for (OpOperand *input : op.getDpsInputOperands()) {
    Value element = op.getMatchingBlockArgument(input);
    if (Value number =
            element.getType().isF64() ? getFiller(b, input->get()) : Value()) {
      element.replaceAllUsesWith(number);
      hasSpareInputs = true;
    }
  }
  for (Operation &inner : llvm::make_early_inc_range(*op.getBody()))
    if (suitsHost(&inner) &&
        llvm::none_of(inner.getOperands(), [&](Value operand) {
          return operand.getParentBlock() == op.getBody();
        }))
      inner.moveBefore(op);
  if (!hasSpareInputs)
    return;
  rewriter.setInsertionPoint(op);
  (void)linalg::deduplicateOperandsAndRemoveDeadResults(
      rewriter, op,
      /*removeOutputs=*/false);
}

/// A barrier keeps IREE from moving `op` back into a kernel.
static void keepOnHost(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value old = op->getResult(0);
  Term x(b, op->getOperand(0));
  Value own = isa<arith::TruncFOp>(op)   ? narrowByHand(b, x)
              : isa<arith::FPToSIOp>(op) ? truncateByHand(x, old.getType())
                                         : b.clone(*op)->getResult(0);
  old.replaceAllUsesWith(iree::createBarrier(b, own));
  op->erase();
}

namespace {
struct IREENumbersPass : impl::IREENumbersPassBase<IREENumbersPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    IRRewriter rewriter(function);
    function.walk([&](linalg::GenericOp op) { hoistNumbers(rewriter, op); });
    function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
      if (iree::isOnHost(op) && isOpTriviallyDead(op))
        op->erase();
    });
    function.walk([](Operation *op) {
      if (iree::isOnHost(op) &&
          isa<arith::TruncFOp, arith::CmpFOp, arith::FPToSIOp>(op) &&
          op->getOperand(0).getType().isF64() && suitsHost(op))
        keepOnHost(op);
    });
  }
};
} // namespace

} // namespace tenon
