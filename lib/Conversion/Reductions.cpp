// Reductions and scans.

#include "Lowering.h"

#include "tenon/Dialect/Structured/Ops.h"

using namespace mlir;

namespace tenon {

Value getExtreme(Lowering &b, Type dtype, bool greatest) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  Term zero = makeConstant(b, getArithmeticType(dtype), 0);
  if (zero.isFloat())
    return zero.like(greatest ? infinity : -infinity);
  if (isUnsigned(dtype))
    return zero.likeBits(greatest ? -1 : 0);
  unsigned width = dtype.getIntOrFloatBitWidth();
  return zero.likeBits(greatest ? llvm::maxIntN(width) : llvm::minIntN(width));
}

Value pickExtreme(Lowering &b, Value lhs, Value rhs, Type dtype,
                  bool greatest) {
  Term x(b, lhs), y(b, rhs);
  if (x.isFloat())
    return greatest ? x.apply<arith::MaximumFOp>(y)
                    : x.apply<arith::MinimumFOp>(y);
  if (isUnsigned(dtype))
    return greatest ? x.apply<arith::MaxUIOp>(y) : x.apply<arith::MinUIOp>(y);
  return greatest ? x.apply<arith::MaxSIOp>(y) : x.apply<arith::MinSIOp>(y);
}

template <typename Op>
static LogicalResult lowerReduction(Lowering &b, Op op) {
  constexpr bool sums = std::is_same_v<Op, SumOp>;
  constexpr bool multiplies = std::is_same_v<Op, ProdOp>;
  constexpr bool greatest = llvm::is_one_of<Op, AmaxOp, AnyOp>::value;
  Type dtype = getDtype(op.getResult());
  if (multiplies && isa<ComplexType>(dtype))
    return b.refuse("for complex numbers");

  // Bools reduce as the bytes 0 and 1, since no tensor holds an i1.
  Type accumulatorType = dtype.isInteger(1)
                             ? b.getIntegerType(8, /*isSigned=*/false)
                             : getComputeDtype(dtype);
  Planes input = b.cast(b.cast(b.get(op.getInput()), dtype), accumulatorType);
  Indices sizes, keptSizes;
  SmallVector<AffineExpr> kept;
  for (auto [dim, size] : llvm::enumerate(input.sizes)) {
    bool reduced = llvm::is_contained(op.getDims(), int64_t(dim));
    keptSizes.push_back(reduced ? 1 : size);
    if (reduced)
      continue;
    sizes.push_back(size);
    kept.push_back(b.getAffineDimExpr(dim));
  }

  Value identity = sums || multiplies
                       ? makeConstant(b, getArithmeticType(accumulatorType),
                                      multiplies ? 1 : 0)
                       : getExtreme(b, accumulatorType, !greatest);
  auto combine = [&](ValueRange elements, Value sofar) {
    if (sums || multiplies)
      return (sums ? addScalars : mulScalars)(b, sofar, elements[0]);
    return pickExtreme(b, sofar, elements[0], accumulatorType, greatest);
  };
  Planes result{{}, sizes, accumulatorType};
  for (const Input &part : b.read(input, input.sizes))
    result.parts.push_back(
        b.reduce(sizes, kept, input.getRank(), part, {identity, combine}));
  result = b.cast(result, dtype);
  return b.replace(op.getKeepdim() ? b.reshape(result, keptSizes) : result);
}

/// Scans each part of the op's input, in its result's dtype. The accumulator
/// has the type of `identity`.
static LogicalResult replaceByScan(Lowering &b, auto op, Value identity,
                                   function_ref<Term(Term, Term)> combine) {
  Planes input = b.cast(b.get(op.getInput()), getDtype(op.getResult()));
  TypedAttr start = identity.getDefiningOp<arith::ConstantOp>().getValue();
  auto [known, dynamic] = decomposeMixedValues(foldAll(b, input.sizes));
  return b.replace(input.with(input.sizes, [&](Value part) -> Value {
    auto scan = structured::ScanOp::create(b, part.getType(), part, dynamic,
                                           known, op.getDim(), start);
    b.addCombiner(scan.getCombiner(), start.getType(),
                  [&](Value lhs, Value rhs) -> Value {
                    return combine({b, lhs}, {b, rhs});
                  });
    return scan;
  }));
}

/// As in eager, the accumulator of f32 is f64.
static Term getWideConstant(Lowering &b, Type dtype, double value) {
  Type real = getRealDtype(dtype);
  return makeConstant(b,
                      real.isF32() && b.hasF64
                          ? b.getF64Type()
                          : getComputeDtype(getStorageType(real)),
                      value);
}

static LogicalResult lowerCumsum(Lowering &b, CumsumOp op) {
  Type dtype = getDtype(op.getResult());
  return replaceByScan(
      b, op, getWideConstant(b, dtype, 0),
      [&](Term x, Term y) { return dtype.isInteger(1) ? x | y : x + y; });
}

static LogicalResult lowerCumprod(Lowering &b, CumprodOp op) {
  Type dtype = getDtype(op.getResult());
  if (isa<ComplexType>(dtype))
    return b.refuse("for complex numbers");
  return replaceByScan(b, op, getWideConstant(b, dtype, 1),
                       [](Term x, Term y) { return x * y; });
}

template <typename Op>
static LogicalResult lowerRunningExtreme(Lowering &b, Op op) {
  constexpr bool greatest = std::is_same_v<Op, CummaxOp>;
  Type dtype = getDtype(op.getResult());
  if (dtype.isInteger(1))
    dtype = b.getIntegerType(8, /*isSigned=*/false);
  return replaceByScan(
      b, op, getExtreme(b, dtype, !greatest),
      [&](Term best, Term next) -> Term {
        if (!next.isFloat())
          return {b, pickExtreme(b, best, next, dtype, greatest)};
        return (next.isNan() | (greatest ? next >= best : next <= best))
            .choose(next, best);
      });
}

static LogicalResult lowerLogcumsumexp(Lowering &b, LogcumsumexpOp op) {
  Value identity = getWideConstant(b, getDtype(op.getResult()),
                                   -std::numeric_limits<double>::infinity());
  return replaceByScan(b, op, identity, [](Term x, Term y) {
    // The difference of equal infinities would be NaN.
    Term gap = x.eq(y).choose(0.0, -(x - y).abs());
    return (x < y).choose(y, x) +
           gap.apply<math::ExpOp>().apply<math::Log1pOp>();
  });
}

void addReductionLowerings(LoweringSet &set) {
  set.add(lowerReduction<SumOp>).add(lowerReduction<ProdOp>);
  set.add(lowerReduction<AmaxOp>).add(lowerReduction<AminOp>);
  set.add(lowerReduction<AnyOp>).add(lowerReduction<AllOp>);
  set.add(lowerCumsum).add(lowerCumprod).add(lowerLogcumsumexp);
  set.add(lowerRunningExtreme<CummaxOp>).add(lowerRunningExtreme<CumminOp>);
}

} // namespace tenon
