// Reductions and scans.

#include "Lowering.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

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
  Type total = dtype.isInteger(1) ? b.getIntegerType(8, /*isSigned=*/false)
                                  : getComputeDtype(dtype);
  Planes input = b.cast(b.cast(b.get(op.getInput()), dtype), total);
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

  Value identity =
      sums || multiplies
          ? makeConstant(b, getArithmeticType(total), multiplies ? 1 : 0)
          : getExtreme(b, total, !greatest);
  auto combine = [&](ValueRange elements, Value sofar) {
    if (sums || multiplies)
      return (sums ? addScalars : mulScalars)(b, sofar, elements[0]);
    return pickExtreme(b, sofar, elements[0], total, greatest);
  };
  Planes result{{}, sizes, total};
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
  // As in eager, the running total of f32 is f64.
  Type wide =
      real.isF32() && b.hasF64 ? b.getF64Type() : getArithmeticType(real);
  Planes input = b.cast(b.get(op.getInput()), dtype);
  Indices rows = input.sizes;
  rows.erase(rows.begin() + op.getDim());

  auto scanRow = [&](Value part, ArrayRef<Index> row, Value output) {
    Value start = makeConstant(b, wide, sums ? 0 : 1);
    return buildLoops(
        b, input.sizes[op.getDim()], {}, {output, start},
        [&](ArrayRef<Index> step, ValueRange carried) -> Parts {
          SmallVector<Value> position = getAll(b, row);
          position.insert(position.begin() + op.getDim(), step[0].get(b));
          Value element = tensor::ExtractOp::create(b, part, position);
          element =
              convertScalar(b, {fromStorage(b, element, real)}, real, wide)[0];
          Value total =
              (sums ? addScalars : mulScalars)(b, carried[1], element);
          Value stored =
              toStorage(b, convertScalar(b, {total}, wide, real)[0], real);
          return {tensor::InsertOp::create(b, stored, carried[0], position),
                  total};
        })[0];
  };
  return b.replace(input.with(input.sizes, [&](Value part) {
    return buildLoops(b, rows, kIndependentAttr,
                      b.empty(input.sizes, getDtype(part)),
                      [&](ArrayRef<Index> row, ValueRange output) -> Parts {
                        return {scanRow(part, row, output[0])};
                      })[0];
  }));
}

void addReductionLowerings(LoweringSet &set) {
  set.add(lowerReduction<SumOp>).add(lowerReduction<ProdOp>);
  set.add(lowerReduction<AmaxOp>).add(lowerReduction<AminOp>);
  set.add(lowerReduction<AnyOp>).add(lowerReduction<AllOp>);
  set.add(lowerScan<CumsumOp>).add(lowerScan<CumprodOp>);
}

} // namespace tenon
