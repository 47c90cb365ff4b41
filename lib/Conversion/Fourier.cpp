// A length with small factors is one `structured.fft`. Any other is a
// convolution of a longer length that has them (Bluestein, 1970).

#include "tenon/Support/Fourier.h"

#include "Lowering.h"

#include "tenon/Dialect/Structured/Ops.h"

using namespace mlir;
using enum arith::CmpIPredicate;

namespace tenon {

using Coefficients = function_ref<std::complex<double>(int64_t)>;

/// A constant with the real parts in its first row, and the imaginary ones in
/// its second.
static Planes makeTable(Lowering &b, Type dtype, int64_t count,
                        Coefficients rule) {
  Type part = getRealDtype(dtype);
  SmallVector<double, 0> values(2 * count);
  for (int64_t k = 0; k < count; ++k) {
    std::complex<double> value = rule(k);
    values[k] = value.real();
    values[count + k] = value.imag();
  }
  auto type = RankedTensorType::get({2, count}, part);
  auto elements = part.isF64()
                      ? DenseElementsAttr::get(type, ArrayRef(values))
                      : DenseElementsAttr::get(
                            type, ArrayRef(llvm::to_vector_of<float>(values)));
  return {{arith::ConstantOp::create(b, elements)}, {2, count}, part};
}

static int64_t getLength(const Planes &rows) {
  return rows.sizes.back().getConstant().value_or(0);
}

/// Rows of `length` elements, which `rule` makes from their place and a reader
/// of the same row of `rows`. A real one is read as complex.
static Planes mapRows(
    Lowering &b, const Planes &rows, int64_t length, Type dtype,
    function_ref<ComplexTerm(Index, function_ref<ComplexTerm(Index)>)> rule) {
  Indices sizes = rows.sizes;
  sizes.back() = length;
  return b.map(sizes, dtype, {}, [&](ValueRange) -> Parts {
    Indices point = b.getLoopIndices(sizes.size());
    auto read = [&](Index place) -> ComplexTerm {
      point.back() = place;
      Parts parts = b.extract(rows, point);
      Term real(b, parts[0]);
      return {real, parts.size() == 2 ? Term(b, parts[1]) : real.like(0)};
    };
    ComplexTerm value = rule(point.back(), read);
    return isa<ComplexType>(dtype) ? Parts{value.re, value.im}
                                   : Parts{value.re};
  });
}

static bool hasSmallFactors(int64_t length) {
  return getRadices(length, 2).back() <= structured::FftOp::kMaxRadix;
}

/// One `structured.fft` on the last dimension. `length` is that of the signal,
/// and `dtype` that of the result.
static Planes transformDirectly(Lowering &b, const Planes &rows, int64_t length,
                                Type dtype, bool isInverse, double scale) {
  bool isReal = dtype != rows.dtype;
  Type part = getRealDtype(dtype);
  int64_t points = isReal ? length / 2 : length,
          given = points + (isReal && isInverse),
          made = points + (isReal && !isInverse);
  Indices sizes(ArrayRef(rows.sizes).drop_back()), stored = rows.sizes;
  Index count = product(sizes);
  if (isa<ComplexType>(rows.dtype))
    stored.push_back(2);
  Value input =
      b.reshape({{b.join(rows)}, stored, part}, {count, given, 2}).parts[0];
  Planes roots = makeTable(b, dtype, length,
                           [&](int64_t k) { return getUnitRoot(k, length); });
  auto [known, dynamic] = decomposeMixedValues(foldAll(b, {count, points}));
  Planes result{
      {structured::FftOp::create(
          b, RankedTensorType::get({known[0], made, 2}, part), input,
          roots.parts[0], dynamic, known, APFloat(scale), isInverse, isReal)},
      {count, made, 2},
      part};
  if (dtype == part) {
    sizes.push_back(length);
    return b.reshape(result, sizes);
  }
  sizes.append({made, 2});
  return b.split(b.reshape(result, sizes).parts[0], dtype,
                 ArrayRef(sizes).drop_back());
}

/// As `j k = (j^2 + k^2 - (k - j)^2) / 2`, the transform is a convolution with
/// a chirp, between two products with it.
static Planes transformByChirp(Lowering &b, const Planes &rows, bool isInverse,
                               double scale) {
  int64_t length = getLength(rows);
  auto padded = int64_t(llvm::PowerOf2Ceil(2 * length - 1));
  Type dtype = rows.dtype;
  Planes table = makeTable(b, dtype, length, [&](int64_t k) {
    std::complex<double> root = getUnitRoot(k * k, 2 * length);
    return isInverse ? std::conj(root) : root;
  });
  auto chirp = [&](Index k) -> ComplexTerm {
    return {{b, b.extract(table, {0, k})[0]}, {b, b.extract(table, {1, k})[0]}};
  };
  // `rule` is read only below the length, and is 0 from there on.
  auto pad = [&](Index k, function_ref<ComplexTerm(Index)> rule) {
    Term isInside(b, compare(b, slt, k, length));
    ComplexTerm value = rule(min(k, length - 1));
    return ComplexTerm{isInside.choose(value.re, 0),
                       isInside.choose(value.im, 0)};
  };
  auto transform = [&](const Planes &signal, bool back, double factor) {
    return transformDirectly(b, signal, padded, dtype, back, factor);
  };
  Planes filter = b.map({padded}, dtype, {}, [&](ValueRange) -> Parts {
    Index k = b.getLoopIndex(0);
    ComplexTerm value = pad(min(k, padded - k), chirp).conjugate();
    return {value.re, value.im};
  });
  filter = transform(filter, false, scale / double(padded));
  Planes signal = mapRows(b, rows, padded, dtype, [&](Index k, auto read) {
    return pad(k, [&](Index place) { return read(place) * chirp(place); });
  });
  signal = mapRows(
      b, transform(signal, false, 1), padded, dtype, [&](Index k, auto read) {
        Parts weight = b.extract(filter, k);
        return read(k) * ComplexTerm{{b, weight[0]}, {b, weight[1]}};
      });
  return mapRows(b, transform(signal, true, 1), length, dtype,
                 [&](Index k, auto read) { return read(k) * chirp(k); });
}

static Planes transformComplex(Lowering &b, const Planes &rows, bool isInverse,
                               double scale) {
  int64_t length = getLength(rows);
  return hasSmallFactors(length)
             ? transformDirectly(b, rows, length, rows.dtype, isInverse, scale)
             : transformByChirp(b, rows, isInverse, scale);
}

/// Element `k` of the spectrum of `length` real numbers, less any imaginary
/// part that it cannot have.
static ComplexTerm makeHermitian(Lowering &b, ComplexTerm value, Index k,
                                 int64_t length) {
  return {value.re,
          Term(b, compare(b, eq, k * 2 % length, 0)).choose(0, value.im)};
}

static Planes transformRows(Lowering &b, FftOp op, const Planes &rows,
                            double scale) {
  return transformComplex(b, rows, op.getInverse(), scale);
}

static Planes transformRows(Lowering &b, RfftOp op, const Planes &rows,
                            double scale) {
  int64_t length = getLength(rows);
  Type dtype = getDtype(op.getResult());
  if (length % 2 == 0 && hasSmallFactors(length))
    return transformDirectly(b, rows, length, dtype, false, scale);
  return mapRows(b, transformComplex(b, b.cast(rows, dtype), false, scale),
                 length / 2 + 1, dtype, [&](Index k, auto read) {
                   return makeHermitian(b, read(k), k, length);
                 });
}

static Planes transformRows(Lowering &b, IrfftOp op, const Planes &rows,
                            double scale) {
  auto length = int64_t(op.getLength());
  Type dtype = getDtype(op.getResult());
  if (length % 2 == 0 && hasSmallFactors(length))
    return transformDirectly(b, rows, length, dtype, true, scale);
  Planes whole = mapRows(b, rows, length, rows.dtype, [&](Index k, auto read) {
    ComplexTerm value = makeHermitian(b, read(min(k, length - k)), k, length);
    Term isMirrored(b, compare(b, sgt, k * 2, length));
    return ComplexTerm{value.re, isMirrored.choose(-value.im, value.im)};
  });
  return b.cast(transformComplex(b, whole, true, scale), dtype);
}

template <typename Op>
static LogicalResult lowerFourier(Lowering &b, Op op) {
  Planes input = b.get(op.getInput());
  auto order = llvm::to_vector(llvm::seq<int64_t>(input.getRank()));
  std::swap(order[op.getDim()], order.back());
  auto swap = [&](const Planes &tensor) {
    return llvm::is_sorted(order) ? tensor : b.permute(tensor, order);
  };
  return b.replace(
      swap(transformRows(b, op, swap(input), op.getScale().convertToDouble())));
}

void addFourierLowerings(LoweringSet &set) {
  set.add(lowerFourier<FftOp>)
      .add(lowerFourier<RfftOp>)
      .add(lowerFourier<IrfftOp>);
}

} // namespace tenon
