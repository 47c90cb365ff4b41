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

template <typename Op>
static LogicalResult lowerScan(Lowering &b, Op op) {
  constexpr bool sums = std::is_same_v<Op, CumsumOp>;
  Type dtype = getDtype(op.getResult()), real = getRealDtype(dtype);
  if (!sums && dtype != real)
    return b.refuse("for complex numbers");
  // As in eager, the accumulator of f32 is f64.
  Type wide = real.isF32() && b.hasF64 ? b.getF64Type()
                                       : getComputeDtype(getStorageType(real));
  TypedAttr identity = sums ? b.getZeroAttr(wide) : b.getOneAttr(wide);
  Planes input = b.cast(b.get(op.getInput()), dtype);
  auto [known, dynamic] = decomposeMixedValues(foldAll(b, input.sizes));
  return b.replace(input.with(input.sizes, [&](Value part) -> Value {
    auto scan = structured::ScanOp::create(b, part.getType(), part, dynamic,
                                           known, op.getDim(), identity);
    b.addCombiner(scan.getCombiner(), wide, [&](Value lhs, Value rhs) -> Value {
      Term x(b, lhs), y(b, rhs);
      return !sums ? x * y : dtype.isInteger(1) ? x | y : x + y;
    });
    return scan;
  }));
}

void addReductionLowerings(LoweringSet &set) {
  set.add(lowerReduction<SumOp>).add(lowerReduction<ProdOp>);
  set.add(lowerReduction<AmaxOp>).add(lowerReduction<AminOp>);
  set.add(lowerReduction<AnyOp>).add(lowerReduction<AllOp>);
  set.add(lowerScan<CumsumOp>).add(lowerScan<CumprodOp>);
}

} // namespace tenon
